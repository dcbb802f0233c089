#include "config/rocprofsys.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <map>
#include <optional>
#include <utility>

#include "base/strings.h"
#include "config/spelling.h"

namespace weave::config {
namespace {

constexpr std::string_view kPrefixes[] = {"ROCPROFSYS_", "OMNITRACE_"};

struct Translation {
  std::string_view name;  // Theirs, without its prefix.
  std::string_view path;  // Ours.
};

// A name with an empty path is ignored. It is listed so that it is not taken for a misspelling of
// one of the others.
constexpr Translation kTranslations[] = {
    {"NETWORK_INTERFACE", "network.interfaces"},
    {"OUTPUT_PATH", "output_dir"},
    {"PAPI_EVENTS", "counters"},
    {"PROCESS_SAMPLING_FREQ", "sampling_frequency_hz"},
    {"SAMPLING_CPUS", ""},
    {"SAMPLING_DELAY", "delay_s"},
    {"SAMPLING_DURATION", "duration_s"},
    {"SAMPLING_FREQ", "cpu.sampling_frequency_hz"},
    {"SAMPLING_GPUS", "gpu.device_indices"},
    {"TIMEMORY_COMPONENTS", ""},
    {"TRACE_DELAY", "delay_s"},
    {"TRACE_DURATION", "duration_s"},
    {"USE_AMD_SMI", "gpu.enabled"},
    {"USE_PROCESS_SAMPLING", "process.enabled"},
    {"USE_RCCL", ""},
    {"USE_ROCM", "tracing.enabled"},
    {"USE_ROCM_SMI", "gpu.enabled"},
    {"USE_ROCPD", ""},
    {"USE_ROCTX", ""},
    {"USE_SAMPLING", "cpu.enabled"},
};

// An unknown name that is this close to a known one is taken for a misspelling.
constexpr size_t kMisspellingEdits = 2;

// Variables can refer to each other, so a short file could otherwise expand to a huge value.
constexpr size_t kLongestValue = 65536;

std::string to_upper(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = static_cast<char>(toupper(static_cast<unsigned char>(c)));
  return out;
}

bool is_name_character(char c) { return isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

// Removes the prefix and returns true, if the text starts with it.
bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string_view take_name(std::string_view& text) {
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, is_name_character));
  text.remove_prefix(name.size());
  return name;
}

// Strips the blanks, the comment and a shell's "export" from a line. A '#' starts a comment only at
// the start of the line or after a blank.
std::string_view statement_of(std::string_view line) {
  line = trim(line);
  if (take_prefix(line, "export ")) line = trim(line);
  if (line.starts_with('#')) return {};
  return trim(line.substr(0, std::min(line.find(" #"), line.find("\t#"))));
}

std::string_view without_quotes(std::string_view text) {
  const bool is_quoted =
      text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return is_quoted ? text.substr(1, text.size() - 2) : text;
}

// Returns nothing if the key has none of their prefixes.
std::optional<std::string> without_prefix(std::string_view key) {
  const std::string name = to_upper(key);
  for (const std::string_view prefix : kPrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return std::nullopt;
}

// Returns our path for one of their keys, or an empty one if the key is to be ignored. They have
// far more settings than we list, so an unknown key is an error only if it looks like a mistake.
std::string_view translate(const std::string& key, const std::string& position) {
  const std::optional<std::string> name = without_prefix(key);
  const std::string prefix(kPrefixes[0]);
  std::vector<std::string> known_keys;
  for (const Translation& translation : kTranslations) {
    if (name == translation.name) return translation.path;
    known_keys.push_back(prefix + std::string(translation.name));
  }
  const Suggestion suggestion = nearest(name ? prefix + *name : key, known_keys);
  if (!name || suggestion.edits <= kMisspellingEdits)
    throw Error("{}: there is no setting '{}'. Did you mean '{}'?", position, key, suggestion.name);
  return {};
}

class Parser {
 public:
  Parser(const std::string& file, Warnings& notes) : file_(file), notes_(notes) {}

  // A line is "KEY = VALUE" for a setting, or "$NAME = VALUE" for a variable. The '=' is optional.
  void parse_line(std::string_view line, size_t line_number) {
    std::string_view rest = statement_of(line);
    if (rest.empty()) return;
    const std::string position =
        fmt::format("{}:{}:{}", file_, line_number, rest.data() - line.data() + 1);
    const bool is_variable = take_prefix(rest, "$");
    const std::string key(take_name(rest));
    const bool is_separated =
        rest.starts_with('=') || rest.starts_with(' ') || rest.starts_with('\t');
    if (key.empty() || !is_separated) throw Error("{}: expected NAME = VALUE", position);
    rest = trim(rest);
    take_prefix(rest, "=");
    const std::string value = expand_variables(without_quotes(trim(rest)), position);
    variables_[key] = value;
    if (!is_variable) add_setting(key, value, position);
  }

  std::vector<Assignment> take_assignments() { return std::move(assignments_); }

 private:
  // $NAME is the value from an earlier line, or else from the environment, and it must be set.
  // $env:NAME is always from the environment, and is empty if it is not set.
  std::string expand_variables(std::string_view text, const std::string& position) {
    std::string out;
    while (text.find('$') != std::string_view::npos) {
      out += take_until(text, '$');
      const bool from_environment = take_prefix(text, "env:");
      const std::string name(take_name(text));
      const char* value = getenv(name.c_str());
      if (!from_environment && variables_.contains(name)) value = variables_[name].c_str();
      if (value == nullptr && !from_environment) throw Error("{}: ${} is not set", position, name);
      out += value == nullptr ? "" : value;
      if (out.size() > kLongestValue) throw Error("{}: the value is too long", position);
    }
    return out.append(text);
  }

  void note_ignored(const std::string& setting) {
    if (std::ranges::count(ignored_, setting) != 0) return;
    ignored_.push_back(setting);
    notes_.push_back(fmt::format("{}: {} has no meaning here, and is ignored", file_, setting));
  }

  void add_setting(const std::string& key, std::string value, const std::string& position) {
    std::string path(translate(key, position));
    if (path.empty()) return note_ignored(key);

    // In their files a later line replaces an earlier one, even for a list.
    std::erase_if(assignments_, [&](const Assignment& earlier) { return earlier.path == path; });
    if (path == "counters") value = network_events(value);
    if (path == "gpu.device_indices" && to_upper(value) == "NONE") {
      path = "gpu.enabled";
      value = "off";
    }
    if (value.empty() || (path == "gpu.device_indices" && to_upper(value) == "ALL")) return;
    assignments_.push_back(
        {.path = path, .value = value, .origin = fmt::format("{}: {}", position, key)});
  }

  // Of PAPI's events we can count only those of the network, so this drops the others.
  std::string network_events(const std::string& value) {
    std::vector<std::string> kept;
    for (const std::string& event : split(value, ", \t;")) {
      if (event.starts_with("net:::")) {
        kept.push_back(event);
      } else {
        note_ignored("the PAPI event " + event);
      }
    }
    return join(kept, " ");
  }

  const std::string& file_;
  Warnings& notes_;
  std::map<std::string, std::string> variables_;
  std::vector<std::string> ignored_;
  std::vector<Assignment> assignments_;
};

}  // namespace

bool is_rocprofsys(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = statement_of(take_until(text, '\n'));
    if (line.empty()) continue;
    if (line.starts_with('$')) return true;
    const std::string_view key = take_name(line);
    return without_prefix(key) || (key == to_upper(key) && trim(line).starts_with('='));
  }
  return false;
}

std::vector<Assignment> parse_rocprofsys(std::string_view text, const std::string& file,
                                         Warnings& notes) {
  Parser parser(file, notes);
  for (size_t number = 1; !text.empty(); ++number)
    parser.parse_line(take_until(text, '\n'), number);
  return parser.take_assignments();
}

}  // namespace weave::config
