// Decides how a job is to be recorded, wherever its settings say "auto".
#pragma once

#include <cstdint>
#include <string>

#include "record/chosen_transport.h"
#include "record/perf_options.h"
#include "record/permission.h"

namespace weave::config {
struct Settings;
}

namespace weave::record {

struct RecordJob;

enum class CallGraph {
  kWhole,  // Launches send stack ids, and the recorder unwinds the stacks that the kernel copies.
  kDwarf,  // The copies stay in the recording.
  kFramePointers,
  kLbr,
  kNone,
};

struct Plan {
  // Opens the transport. The job must outlive the plan. Throws Error.
  explicit Plan(const RecordJob& job);

  // Returns a bit for each weave_stream that is to be recorded.
  uint32_t wanted_streams() const;

  // Whether this is a flight recorder.
  bool keeps_window() const;

  // Either may turn out to be impossible, and perf's inherited events then do the work.
  bool wants_cgroup() const;
  bool wants_wait_tracer() const;
  // See thread_poller.h.
  bool wants_poller() const;

  const config::Settings& settings;
  const PerfArguments from_user;
  // Whether just the job is recorded, and not the machine, or CPUs or a cgroup that the user named.
  const bool follows_job;
  const CallGraph call_graph;
  Permission permission;
  const ChosenTransport transport;
};

}  // namespace weave::record
