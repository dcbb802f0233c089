// What `perf weave record` is asked to do, and what came of it. recorder.h does the recording.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/step_time.h"
#include "config/settings.h"
#include "perfdata/side_format.h"
#include "record/adapters.h"
#include "record/permission.h"
#include "record/source_outcome.h"

namespace weave::record {

// A flight recorder's window, which has been written as an ordinary recording.
struct Dump {
  std::string path;
  perfdata::DumpWindow window;
  // By pid, the median time of the steps that ended in the window, or else that of the latest one.
  std::map<uint32_t, StepTime> steps;
};

struct RecordJob {
  config::Settings settings;
  // The command to run. If there are also `pids`, it is not recorded, and only sets how long the
  // recording lasts. With neither, the whole machine is recorded.
  std::vector<std::string> command;
  std::vector<uint32_t> pids;                          // Running processes to attach to.
  std::optional<perfdata::SavedMemoryMap> memory_map;  // To be saved in the side file.
  // It is called for each dump, one at a time and not on the thread that records. It must not
  // throw.
  std::function<void(const Dump&)> on_dump;
  // For a live view: there is a dump of each `settings.flight.last` in turn, and no output file.
  // Such a dump lacks the names of native functions, and is removed when on_dump() returns.
  bool is_live = false;
};

struct RecordResult {
  std::string path;      // After a failure, this is the partial file, or empty if there is none.
  std::string failure;   // Empty if the recording is complete.
  std::string ended_by;  // What ended it early, if anything did, such as "--duration".
  Permission permission;
  CheckIns check_ins;
  bool awaited_rings_in_vain = false;  // The transport uses rings, and no process has sent one.
  std::vector<uint32_t> survivors;  // The command's descendants that still ran when it had ended.
  std::vector<SourceOutcome> sources;
};

// Returns the perf command that would record the job, as a line for a shell.
std::string dry_run(const RecordJob& job);

}  // namespace weave::record
