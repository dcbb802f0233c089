// `perf weave record`: runs the command, and decides when its capture starts and ends.
#pragma once

#include "session/sampler.h"
#include "session/tracefs.h"

namespace weave::session {

struct Recorded {
  std::string path;      // The partial file, after a failure.
  std::string failure;   // Empty if the recording is whole.
  std::string ended_by;  // A limit, if one ended it.
  Permission permission;
  bool adapter_seen;
  std::vector<Sampler::Outcome> sources;
};

struct RecordJob {
  config::Settings settings;
  Words command;               // With `pids`, it only sets how long to record.
  std::vector<uint32_t> pids;  // To attach to.

  // These need the reader, which lies below us.
  std::string machine_chunks;
  std::function<uint64_t(const std::string& path)> fingerprint;
  std::function<std::string(const std::string& path)> closing_chunks;
  std::function<void(const Recorded&)> on_finished;
};

// Returns the command's status, or 1 if that is 0 and the recording failed.
int record(const RecordJob& job);

// The perf command that record() would run.
std::string dry_run(const RecordJob& job);

}  // namespace weave::session
