#include "memory/iomem.h"

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "base/saved_text.h"
#include "base/text.h"

namespace weave::memory {
namespace {

constexpr std::string_view kBlank = " \t\x1a";  // Old Windows editors end a file with Ctrl-Z.
constexpr std::string_view kMargin = " \t\x1a>|#";
constexpr size_t kMaxDepth = 64;

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.size(), text.find_first_not_of(characters)));
}

bool take_address(std::string_view& text, uint64_t& address, char separator) {
  skip(text, kBlank);
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  const auto [end, error] = std::from_chars(text.begin(), text.end(), address, 16);
  text = {end, text.end()};
  skip(text, kBlank);
  if (error != std::errc() || !text.starts_with(separator)) return false;
  text.remove_prefix(1);
  return true;
}

std::optional<Resource> parse_line(std::string_view line) {
  Resource resource{};
  skip(line, kMargin);
  if (!take_address(line, resource.start, '-') || !take_address(line, resource.last, ':'))
    return {};
  // Runs of blanks are an editor's doing.
  for (skip(line, kBlank); !line.empty(); skip(line, kBlank)) {
    const std::string_view word = line.substr(0, line.find_first_of(kBlank));
    if (!resource.label.empty()) resource.label += ' ';
    resource.label += word;
    line.remove_prefix(word.size());
  }
  return resource;
}

// A blank line, a comment, a code fence, or the command that printed the map.
bool is_decoration(std::string_view line) {
  skip(line, " \t\x1a>|");
  return line.empty() || line.starts_with('#') || line.starts_with("```") ||
         line.ends_with("/proc/iomem");
}

// Nesting goes by the addresses, so it survives the loss of the indentation.
void attach(Resource resource, std::vector<Resource>& all) {
  std::optional<size_t> parent;
  if (!all.empty()) parent = all.size() - 1;
  while (parent && (resource.start < all[*parent].start || resource.last > all[*parent].last ||
                    all[*parent].depth == kMaxDepth)) {
    parent = all[*parent].parent;
  }
  resource.parent = parent;
  resource.depth = parent ? all[*parent].depth + 1 : 0;
  all.push_back(std::move(resource));
}

}  // namespace

std::vector<Resource> parse_iomem(std::string_view text, const std::string& file) {
  const std::string plain = to_plain_text(text);
  std::vector<Resource> all;
  bool has_zero_rows = false;
  size_t number = 0;
  for (std::string_view rest = plain; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : rest.empty() ? 0 : 1);
    ++number;

    std::optional<Resource> resource = parse_line(line);
    if (!resource && is_decoration(line)) continue;
    if (!resource || resource->last < resource->start) {
      throw Error("{}, line {}: expected a row of /proc/iomem, 'START-END : LABEL', but found '{}'",
                  file, number, elide(printable(line), 60));
    }
    // A few are legal: they are unassigned windows.
    if (resource->last == 0) {
      has_zero_rows = true;
    } else {
      attach(std::move(*resource), all);
    }
  }
  if (all.empty() && has_zero_rows) {
    throw Error(
        "every address in {} is zero, because the map was read without root. Use sudo, or save it "
        "with 'sudo cat /proc/iomem >FILE' on the recorded machine and pass --iomem FILE.",
        file);
  }
  if (all.empty()) throw Error("{} is empty: it should be a copy of /proc/iomem", file);
  return all;
}

}  // namespace weave::memory
