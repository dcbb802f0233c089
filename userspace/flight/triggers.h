// Watches the records as they arrive, and says when the job has stalled or has had a slow step.
//
// A stall that an earlier trigger's dump has shown fires no other trigger. That is why one stall
// makes one dump, also if it stops several GPUs and slows a step.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "flight/parser.h"
#include "flight/step_clock.h"
#include "perfdata/side_format.h"

namespace weave::flight {

struct Trigger {
  perfdata::DumpCause cause;
  uint64_t ns = 0;  // See DumpWindow::trigger_ns.
};

struct TriggerOptions {
  uint64_t stall_ns = 0;        // With 0, stalls are not looked for.
  double slow_step_factor = 0;  // Likewise.
  std::string step_glob = {};
  bool times_steps = false;  // Steps are timed although none is too slow.
};

// All times are on the host's CLOCK_BOOTTIME.
class Triggers {
 public:
  explicit Triggers(TriggerOptions options) : options_(std::move(options)) {}

  void add(const ParsedRecord& record);
  // Call this now and then, once the records up to that time have been added.
  void look_for_stalls(uint64_t now, std::span<const perfdata::UnfinishedWork> unfinished);
  // Returns what has fired since the last call.
  std::optional<Trigger> take() { return std::exchange(fired_, std::nullopt); }

  // Says when the window ends that a trigger has caused to be dumped.
  void note_dump(uint64_t end);
  // Call this when a pause has ended, in which no work or step was seen.
  void restart(uint64_t now);
  void forget_process(uint32_t pid);

  // By pid. See StepClock::recent_step().
  std::map<uint32_t, StepTime> recent_steps(uint64_t start, uint64_t end) const;

 private:
  using Agent = std::pair<uint32_t, uint32_t>;  // A pid, and that process's number for a GPU.
  struct OldestWork {
    uint64_t correlation = 0, since = 0;
  };

  uint64_t& busy_until(Agent agent);
  void add_to_steps(const ParsedRecord& record);
  void look_for_stuck_work(uint64_t now, std::span<const perfdata::UnfinishedWork> unfinished);
  void fire_if_stalled(perfdata::DumpCause cause, uint64_t since, uint64_t until);

  const TriggerOptions options_;
  // Steps and stalls that began before these times fire nothing.
  uint64_t steps_from_ = 0, stalls_from_ = 0;
  uint64_t last_look_ = 0;
  std::optional<Trigger> fired_;
  std::map<Agent, std::string> identities_;
  std::map<std::string, uint64_t> busy_until_;  // By identity, since processes may share a GPU.
  std::map<uint32_t, OldestWork> oldest_work_;  // By pid.
  std::map<uint32_t, StepClock> step_clocks_;   // By pid.
};

}  // namespace weave::flight
