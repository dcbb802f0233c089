// Writes the command with which the reader of a page can export the part that it leaves out.
#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/own_command.h"
#include "base/text.h"
#include "export/page_parts.h"

namespace weave::exporters {
namespace {

bool is_plain(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
         std::string_view("+,-./:=@_").find(c) != std::string_view::npos;
}

// A word with bytes that cannot be shown needs the $'...' of bash and zsh.
std::string quoted(const std::string& word) {
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  const bool has_escapes = printable(word) != word;
  std::string text = has_escapes ? "$'" : "'";
  for (const char c : word) {
    if (has_escapes && !is_plain(c)) {
      text += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    } else if (c == '\'') {
      text += R"('\'')";
    } else {
      text += c;
    }
  }
  return text + "'";
}

}  // namespace

std::string shell_words(const std::vector<std::string>& words) {
  std::string text;
  for (const std::string& word : words) text += " " + quoted(word);
  return text;
}

std::string export_command(const analysis::ReportOptions& options) {
  std::vector<std::string> words;
  const auto add = [&](const char* flag, const auto& values) {
    for (const auto& value : values) words.push_back(fmt::format("{}={}", flag, value));
  };
  add("--pid", options.filters.pids);
  add("--gpu", options.filters.gpus);
  add("--range", options.filters.ranges);
  add("--collective", options.collectives);
  add("--skip-library", options.libraries.skip);
  add("--keep-library", options.libraries.keep);
  if (!options.inputs.symfs.empty()) words.push_back("--symfs=" + options.inputs.symfs);
  // --step is not passed on, because it is an error if the window has no such step.
  return with_own_command(fmt::format("{} export", kUsualCommand)) + shell_words(words);
}

}  // namespace weave::exporters
