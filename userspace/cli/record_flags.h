// Parses the command line of `perf weave record`. It has three kinds of option: the named flags
// that record_flags.cpp lists, a flag for each setting of the configuration, and perf's own
// options.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "config/settings.h"

namespace weave::cli {

struct RecordFlags {
  std::string config_file;
  // perf's own options are among these, as the setting "perf_arguments".
  std::vector<config::Assignment> settings;
  std::vector<uint32_t> pids;
  std::vector<std::string> command;
  bool dry_run = false;
  bool help = false;
};

// Throws config::UsageError.
RecordFlags parse_record_flags(const std::vector<std::string>& arguments);

std::string record_help();

}  // namespace weave::cli
