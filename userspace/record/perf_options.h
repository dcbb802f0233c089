// Understands just enough of `perf record`'s options to pass on those that a user gives, and to
// leave out the defaults of ours that would conflict with them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/strings.h"

namespace weave::record {

struct PerfOption {
  std::string name;                  // Without dashes. Empty if the option needs no value.
  std::optional<std::string> value;  // Empty if the value is the next argument.
};

// Splits an argument such as "--count=9", "-c9" or "-qc". The last gives "c" and no value.
PerfOption split_perf_option(const std::string& argument);

// What the user has chosen in the arguments for `perf record`.
struct PerfArguments {
  std::string output;  // Empty if not given.
  bool has_events = false;
  bool has_rate = false;
  bool has_clock = false;
  bool has_target = false;  // The user named CPUs, a cgroup or a user to record.
  bool has_ring_size = false;
  bool is_per_thread = false;

  // `perf weave record` writes the file, so it carries out the options that are about that itself.
  int compression_level = 0;  // 0 means none.
  bool overwrites = false;
  std::vector<std::string> others;  // The arguments without those options.
};

// Reads the options up to "--" or the start of the command.
PerfArguments scan_record_arguments(const std::vector<std::string>& arguments);

}  // namespace weave::record
