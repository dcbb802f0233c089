#include "config/rocprofsys.h"

#include <set>

namespace weave::config {
namespace {

constexpr std::string_view kPrefixes[] = {"ROCPROFSYS_", "OMNITRACE_"};

// An empty path marks a name of theirs that must not be taken for a misspelling of another.
const std::map<std::string, std::string, std::less<>> kPaths = {
    {"USE_SAMPLING", "cpu.enabled"},
    {"SAMPLING_FREQ", "cpu.sampling_frequency_hz"},
    {"USE_PROCESS_SAMPLING", "process.enabled"},
    {"PROCESS_SAMPLING_FREQ", "sampling_frequency_hz"},
    {"SAMPLING_GPUS", "gpu.device_indices"},
    {"USE_AMD_SMI", "gpu.enabled"},
    {"USE_ROCM_SMI", "gpu.enabled"},
    {"USE_ROCM", "tracing.enabled"},
    {"NETWORK_INTERFACE", "network.interfaces"},
    {"PAPI_EVENTS", "counters"},
    {"OUTPUT_PATH", "output_dir"},
    {"SAMPLING_DELAY", "delay_s"},
    {"TRACE_DELAY", "delay_s"},
    {"SAMPLING_DURATION", "duration_s"},
    {"TRACE_DURATION", "duration_s"},
    {"SAMPLING_CPUS", ""},
    {"USE_ROCPD", ""},
    {"USE_ROCTX", ""},
    {"USE_RCCL", ""},
    {"TIMEMORY_COMPONENTS", ""},
};

std::string upper(std::string_view text) {
  std::string out(text);
  for (char& c : out) c = static_cast<char>(toupper(static_cast<unsigned char>(c)));
  return out;
}

bool is_name_character(char c) { return isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

std::string_view take_name(std::string_view& text) {
  const std::string_view name(text.begin(), std::ranges::find_if_not(text, is_name_character));
  text.remove_prefix(name.size());
  return name;
}

std::string_view without_comment(std::string_view line) {
  line = trim(line);
  if (line.starts_with("export ")) line = trim(line.substr(7));
  return trim(
      line.substr(0, line.starts_with('#') ? 0 : std::min(line.find(" #"), line.find("\t#"))));
}

std::optional<std::string> without_prefix(std::string_view key) {
  const std::string name = upper(key);
  for (const std::string_view prefix : kPrefixes) {
    if (name.starts_with(prefix)) return name.substr(prefix.size());
  }
  return std::nullopt;
}

class Parser {
 public:
  Parser(const std::string& file, Warnings& notes) : file_(file), notes_(notes) {}

  std::vector<Assignment> assignments;

  void take(std::string_view whole, size_t number) {
    std::string_view line = without_comment(whole);
    if (line.empty()) return;
    const std::string place =
        fmt::format("{}:{}:{}", file_, number, line.data() - whole.data() + 1);
    const bool is_variable = line.starts_with('$');
    line.remove_prefix(is_variable ? 1 : 0);
    const std::string key(take_name(line));
    const bool separated = line.starts_with('=') || line.starts_with(' ') || line.starts_with('\t');
    if (key.empty() || !separated) throw Error("{}: expected NAME = VALUE", place);
    line = trim(line);
    const std::string value = expand(trim(line.substr(line.starts_with('=') ? 1 : 0)), place);
    variables_[key] = value;
    if (!is_variable) set(key, value, place);
  }

 private:
  // $NAME is an earlier line's, and $env:NAME the environment's.
  std::string expand(std::string_view text, const std::string& place) {
    if (text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\''))
      text = text.substr(1, text.size() - 2);
    std::string out;
    while (text.find('$') != std::string_view::npos) {
      out += take_until(text, '$');
      const bool from_environment = text.starts_with("env:");
      text.remove_prefix(from_environment ? 4 : 0);
      const std::string name(take_name(text));
      const char* value = getenv(name.c_str());
      if (!from_environment && variables_.contains(name)) value = variables_[name].c_str();
      if (value == nullptr && !from_environment) throw Error("{}: ${} is not set", place, name);
      out += value == nullptr ? "" : value;
      if (out.size() > 65536) throw Error("{}: the value is too long", place);
    }
    return out.append(text);
  }

  void ignore(const std::string& what) {
    if (ignored_.insert(what).second)
      notes_.push_back(fmt::format("{}: {} has no meaning here, and is ignored", file_, what));
  }

  void set(const std::string& key, std::string value, const std::string& place) {
    const std::optional<std::string> name = without_prefix(key);
    const auto known = kPaths.find(name.value_or(""));
    if (known == kPaths.end()) {
      Words names;
      for (const auto& entry : kPaths) names.push_back(std::string(kPrefixes[0]) + entry.first);
      const auto [near, edits] = nearest(name ? std::string(kPrefixes[0]) + *name : key, names);
      if (edits <= 2 || !name)
        throw Error("{}: there is no setting '{}'. Did you mean '{}'?", place, key, near);
    }
    if (known == kPaths.end() || known->second.empty()) return ignore(key);

    std::string path = known->second;
    std::erase_if(assignments, [&](const Assignment& earlier) { return earlier.path == path; });
    if (path == "counters") value = network_events(value);
    if (path == "gpu.device_indices" && upper(value) == "NONE") {
      path = "gpu.enabled";
      value = "off";
    }
    if (value.empty() || (path == "gpu.device_indices" && upper(value) == "ALL")) return;
    assignments.push_back({path, value, fmt::format("{}: {}", place, key)});
  }

  std::string network_events(const std::string& value) {
    Words kept;
    for (const std::string& event : split(value, ", \t;")) {
      if (event.starts_with("net:::")) {
        kept.push_back(event);
      } else {
        ignore("the PAPI event " + event);
      }
    }
    return join(kept, " ");
  }

  const std::string& file_;
  Warnings& notes_;
  std::map<std::string, std::string> variables_;
  std::set<std::string> ignored_;
};

}  // namespace

bool is_rocprofsys(std::string_view text) {
  while (!text.empty()) {
    std::string_view line = without_comment(take_until(text, '\n'));
    if (line.empty()) continue;
    if (line.starts_with('$')) return true;
    const std::string_view key = take_name(line);
    return without_prefix(key) || (key == upper(key) && trim(line).starts_with('='));
  }
  return false;
}

std::vector<Assignment> parse_rocprofsys(std::string_view text, const std::string& file,
                                         Warnings& notes) {
  Parser parser(file, notes);
  for (size_t number = 1; !text.empty(); ++number) parser.take(take_until(text, '\n'), number);
  return std::move(parser.assignments);
}

}  // namespace weave::config
