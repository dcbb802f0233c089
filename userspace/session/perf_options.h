// What we need to know of the arguments that a user gives for `perf record`.
#pragma once

#include "base/words.h"

namespace weave::session {

struct PerfOption {
  std::string name;                  // Empty for one that takes no value.
  std::optional<std::string> value;  // Nothing if that is the next word.
};
PerfOption split_perf_option(const std::string& word);

struct RecordArguments {
  std::string output;  // Empty if not given.
  bool has_events = false;
  bool has_rate = false;
  bool has_clock = false;
  bool has_target = false;  // CPUs, a cgroup or a user.
};
RecordArguments scan_record_arguments(const Words& arguments);

}  // namespace weave::session
