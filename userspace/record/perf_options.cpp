#include "record/perf_options.h"

#include <algorithm>
#include <string_view>

namespace weave::record {
namespace {

// These options of `perf record` take a value. We must know them, or we would mistake a value in
// the next argument for the start of the command. An optional value is never in the next argument.
constexpr std::string_view kShortWithValue = "CDFGcejkmoprtu";
constexpr std::string_view kShortWithOptionalValue = "ISz";
constexpr std::string_view kLongWithValue[] = {"affinity",
                                               "branch-filter",
                                               "call-graph",
                                               "cgroup",
                                               "clang-opt",
                                               "clang-path",
                                               "clockid",
                                               "control",
                                               "count",
                                               "cpu",
                                               "delay",
                                               "event",
                                               "filter",
                                               "freq",
                                               "max-size",
                                               "mmap-flush",
                                               "mmap-pages",
                                               "num-thread-synthesize",
                                               "off-cpu-thresh",
                                               "output",
                                               "pfm-events",
                                               "pid",
                                               "proc-map-timeout",
                                               "realtime",
                                               "setup-filter",
                                               "switch-max-files",
                                               "switch-output-event",
                                               "synth",
                                               "tid",
                                               "uid",
                                               "vmlinux"};

// Short options can be run together, as in "-qag". Letters after one that takes a value are part of
// that value.
bool asks_for_all_cpus(const std::string& argument) {
  if (argument.starts_with("--")) return argument == "--all-cpus";
  return argument.find('a') < argument.find_first_of(kShortWithValue);
}

// Removes from the argument whatever is about writing the file. That may leave it empty.
void take_file_option(std::string& argument, PerfArguments& found) {
  const auto level_in = [](std::string_view text) { return to_number<int>(text).value_or(1); };
  std::string_view value = argument;
  const std::string_view name = take_until(value, '=');
  if (name == "--compression-level") {
    found.compression_level = level_in(value);
  } else if (name == "--overwrite") {
    found.overwrites = true;
  } else if (name != "--aio" && name != "--tail-synthesize") {
    const size_t letter = argument.find_first_of(kShortWithOptionalValue);
    if (argument.starts_with("--") || letter >= argument.find_first_of(kShortWithValue) ||
        argument[letter] != 'z') {
      return;
    }
    found.compression_level = level_in(std::string_view(argument).substr(letter + 1));
    argument.resize(letter == 1 ? 0 : letter);
    return;
  }
  argument.clear();
}

}  // namespace

PerfOption split_perf_option(const std::string& argument) {
  PerfOption option;
  if (argument.starts_with("--")) {
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(2, equals - 2);
    if (std::count(std::begin(kLongWithValue), std::end(kLongWithValue), name) == 0) return option;
    option.name = name;
    if (equals != std::string::npos) option.value = argument.substr(equals + 1);
    return option;
  }
  const size_t letter = argument.find_first_of(kShortWithValue);
  if (letter == std::string::npos || argument.find_first_of(kShortWithOptionalValue) < letter)
    return option;
  option.name = argument.substr(letter, 1);
  if (letter + 1 < argument.size()) option.value = argument.substr(letter + 1);
  return option;
}

PerfArguments scan_record_arguments(const std::vector<std::string>& arguments) {
  PerfArguments found;
  for (size_t i = 0; i < arguments.size() && arguments[i].starts_with('-') && arguments[i] != "--";
       ++i) {
    if (asks_for_all_cpus(arguments[i])) found.has_target = true;
    if (arguments[i] == "--per-thread") found.is_per_thread = true;
    std::string other = arguments[i];
    take_file_option(other, found);
    if (!other.empty()) found.others.push_back(other);
    PerfOption option = split_perf_option(arguments[i]);
    if (option.name.empty()) continue;
    if (!option.value && ++i == arguments.size()) break;
    if (!option.value) option.value = found.others.emplace_back(arguments[i]);
    const auto is = [&](const char* short_name, const char* long_name) {
      return option.name == short_name || option.name == long_name;
    };
    if (is("o", "output")) found.output = *option.value;
    if (is("e", "event")) found.has_events = true;
    if (is("c", "count") || is("F", "freq")) found.has_rate = true;
    if (is("m", "mmap-pages")) found.has_ring_size = true;
    if (is("k", "clockid")) found.has_clock = true;
    if (is("C", "cpu") || is("G", "cgroup") || is("u", "uid")) found.has_target = true;
  }
  return found;
}

}  // namespace weave::record
