// The command line of `perf weave record`. What is not ours goes to perf.
#pragma once

#include "config/settings.h"

namespace weave::cli {

struct RecordFlags {
  // Throws config::UsageError.
  explicit RecordFlags(const Words& arguments);

  std::string config;
  std::vector<config::Assignment> settings;
  std::vector<uint32_t> pids;
  Words command;
  bool dry_run = false;
  bool help = false;
};

std::string record_help();

}  // namespace weave::cli
