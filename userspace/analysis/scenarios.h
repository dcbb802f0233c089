// Says by which factor each lane of a replay scales a stretch of host time or an operation.
//
// A rule's lane removes all the time that its remedy aims at. So its gain is the most that the
// remedy could bring.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "analysis/call_roles.h"
#include "analysis/idle_slice.h"
#include "analysis/moment.h"
#include "analysis/rules.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Analyses;
class WhatIfFactors;

struct Scenario {
  std::optional<Rule> rule = {};
  uint32_t function = 0;             // For kHostCode. See Analyses::function_id().
  std::vector<bool> straggler = {};  // For kStraggler, whether each device slot is that rank's.
  WhatIfFactors* what_if = nullptr;  // It is set if there is no rule.
};

// The circumstances of a stretch of host time.
struct HostContext {
  bool drives_gpu = false;     // The thread launches work, or is the main thread of one that does.
  bool in_launch_run = false;  // It lies between two launches of a run.
};

class Scenarios {
 public:
  // The first scenario gets lane 1.
  Scenarios(Analyses& analyses, RuleFinder& rules, std::span<const Scenario> list);

  Lanes of_host(const IdleSlice& slice, HostContext context);
  // The factors of the shortest times between two launches of a run, whatever the thread did in
  // them. It is null if some lane needs to know that.
  const Lanes* of_brisk_launch() const { return brisk_launch_ ? &*brisk_launch_ : nullptr; }
  // A factor of 0 removes the wait. Any other scales only the call's own cost.
  Lanes of_wait(const timeline::ThreadSlice& call, CallRole role, timeline::StackId stack);
  Lanes of_work(const timeline::GpuSlice& slice, const timeline::ThreadSlice* launch);

  // This is kForever in a lane that leaves out the straggler, if the slot or process is its own.
  const Lanes& left_out(uint32_t device_slot) const { return left_out_[device_slot]; }
  Lanes left_out_process(timeline::TaskId pid) const;
  // This is kForever in a lane in which the threads that prepare the input always keep up.
  const Lanes& has_input_ready() const { return has_input_ready_; }

 private:
  Lanes by_rule(const IdleSlice& slice, HostContext context, bool is_in_loader);
  double what_if_factor(IdleSlice slice);

  Analyses& analyses_;
  RuleFinder& rules_;
  std::span<const Scenario> list_;
  std::vector<Lanes> left_out_;
  Lanes has_input_ready_;
  std::optional<Lanes> brisk_launch_ = 1;
  // These are 0 where no lane has that scenario. Lane 0 never has one.
  size_t what_if_lane_ = 0, loader_lane_ = 0, pageable_lane_ = 0, sync_lane_ = 0;
  size_t communication_lane_ = 0;
  FlatMap<std::optional<Lanes>> by_rule_;
};

}  // namespace weave::analysis
