#include "session/perf_options.h"

namespace weave::session {
namespace {

// Those of `perf record`'s options whose value may be the next word, and so is not the command.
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

}  // namespace

PerfOption split_perf_option(const std::string& word) {
  if (word.starts_with("--")) {
    const size_t equals = word.find('=');
    const std::string name = word.substr(2, equals - 2);
    if (std::ranges::count(kLongWithValue, name) == 0) return {};
    return {name,
            equals == std::string::npos ? std::nullopt : std::optional(word.substr(equals + 1))};
  }
  const size_t at = word.find_first_of(kShortWithValue);
  if (at == std::string::npos || word.find_first_of(kShortWithOptionalValue) < at) return {};
  return {word.substr(at, 1),
          at + 1 == word.size() ? std::nullopt : std::optional(word.substr(at + 1))};
}

RecordArguments scan_record_arguments(const Words& arguments) {
  RecordArguments found;
  for (size_t i = 0; i < arguments.size() && arguments[i].starts_with('-') && arguments[i] != "--";
       ++i) {
    PerfOption option = split_perf_option(arguments[i]);
    const std::string& word = arguments[i];
    const bool has_a =
        !word.starts_with("--") && word.find('a') < word.find_first_of(kShortWithValue);
    if (has_a || word == "--all-cpus") found.has_target = true;
    if (option.name.empty()) continue;
    if (!option.value) option.value = ++i < arguments.size() ? arguments[i] : "";
    const auto is = [&](const char* brief, const char* full) {
      return option.name == brief || option.name == full;
    };
    if (is("o", "output")) found.output = *option.value;
    if (is("e", "event")) found.has_events = true;
    if (is("c", "count") || is("F", "freq")) found.has_rate = true;
    if (is("k", "clockid")) found.has_clock = true;
    if (is("C", "cpu") || is("G", "cgroup") || is("u", "uid")) found.has_target = true;
  }
  return found;
}

}  // namespace weave::session
