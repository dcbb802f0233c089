#include "analysis/scenarios.h"

#include "analysis/analyses.h"
#include "analysis/threads.h"
#include "analysis/what_if.h"

namespace weave::analysis {

Scenarios::Scenarios(Analyses& analyses, RuleFinder& rules, std::span<const Scenario> list)
    : analyses_(analyses), rules_(rules), list_(list), left_out_(analyses.trace.slot_pids.size()) {
  for (size_t lane = 1; lane <= list.size(); ++lane) {
    const Scenario& scenario = list[lane - 1];
    if (!scenario.rule) what_if_lane_ = lane;
    if (!scenario.rule || scenario.rule == Rule::kAllocation) brisk_launch_.reset();
    if (scenario.rule == Rule::kLaunchBound && brisk_launch_) brisk_launch_->set(lane, 0);
    if (scenario.rule == Rule::kDataLoading) loader_lane_ = lane;
    if (scenario.rule == Rule::kPageableCopy) pageable_lane_ = lane;
    if (scenario.rule == Rule::kNeedlessSync) sync_lane_ = lane;
    if (scenario.rule == Rule::kExposedCommunication) communication_lane_ = lane;
    if (scenario.rule == Rule::kDataLoading || scenario.rule == Rule::kStraggler)
      has_input_ready_.set(lane, kForever);
    for (size_t slot = 0; slot < scenario.straggler.size(); ++slot)
      left_out_[slot].set(lane, scenario.straggler[slot] ? kForever : 0);
  }
}

Lanes Scenarios::left_out_process(timeline::TaskId pid) const {
  Lanes result;
  for (size_t slot = 0; slot < left_out_.size(); ++slot) {
    if (analyses_.trace.slot_pids[slot] == pid) result = max(result, left_out_[slot]);
  }
  return result;
}

Lanes Scenarios::by_rule(const IdleSlice& slice, HostContext context, bool is_in_loader) {
  // A wait for a thread that launches work is part of the program's own order, as in a backward
  // pass. No remedy removes it.
  const CallingThread* waker = slice.waker_tid != 0 && slice.cause != Cause::kGilWait
                                   ? analyses_.roles().find_thread(slice.waker_tid)
                                   : nullptr;
  if (!context.drives_gpu || (waker != nullptr && waker->launches_kernels)) return 1;

  const uint64_t flags = uint64_t{context.in_launch_run} << 1 | uint64_t{is_in_loader};
  const uint64_t kind = flags << 6 | static_cast<uint8_t>(slice.cause);
  std::optional<Lanes>& known =
      by_rule_[{uint64_t{slice.stack} << 32 | slice.range, uint64_t{slice.call} << 8 | kind}];
  if (known) return *known;

  const std::optional<Rule> rule =
      rules_.rule_of(slice.cause, slice.stack, slice.call, slice.range);
  const auto is_removed_by = [&](const Scenario& scenario) {
    if (!scenario.rule) return false;
    // A loader's time has a lane of its own, whatever it does.
    if (is_in_loader && (rule == Rule::kHostCode || rule == Rule::kBlockingIo)) return false;
    // A launch wakes the runtime's threads, which may take the CPU from the one that launches.
    if (context.in_launch_run && rule == Rule::kCpuContention &&
        scenario.rule == Rule::kLaunchBound)
      return true;
    if (context.in_launch_run && (!rule || rule == Rule::kHostCode))
      return scenario.rule == Rule::kLaunchBound;
    return scenario.rule == rule &&
           (rule != Rule::kHostCode ||
            scenario.function == analyses_.function_id(slice.stack, slice.range));
  };
  Lanes factors = 1;
  for (size_t lane = 1; lane <= list_.size(); ++lane) {
    if (is_removed_by(list_[lane - 1])) factors.set(lane, 0);
  }
  known = factors;
  return factors;
}

// A wait for the GIL shrinks with the function that holds it.
double Scenarios::what_if_factor(IdleSlice slice) {
  WhatIfFactors& what_if = *list_[what_if_lane_ - 1].what_if;
  const double factor = what_if.of_host(slice);
  if (factor != 1 || slice.cause != Cause::kGilWait || slice.waker_tid == 0) return factor;
  slice.tid = slice.waker_tid;
  slice.stack = analyses_.gaps.threads().stack_near(slice.tid, {slice.start, slice.end});
  return what_if.of_host(slice);
}

Lanes Scenarios::of_host(const IdleSlice& slice, HostContext context) {
  const double in_loader =
      rules_.loader_times().empty() || !context.drives_gpu
          ? 0
          : rules_.loader_times().share_of(slice.tid, {slice.start, slice.end});
  Lanes factors = by_rule(slice, context, in_loader > 0.5);
  if (loader_lane_ != 0) factors.set(loader_lane_, factors[loader_lane_] * (1 - in_loader));
  if (what_if_lane_ != 0) factors.set(what_if_lane_, what_if_factor(slice));
  return factors;
}

Lanes Scenarios::of_wait(const timeline::ThreadSlice& call, CallRole role, StackId stack) {
  Lanes factors = of_host({.start = call.start,
                           .end = call.end,
                           .cause = Cause::kApiCall,
                           .stack = stack,
                           .call = call.name,
                           .tid = call.tid},
                          {.drives_gpu = true});
  if (sync_lane_ != 0 && role.waits) factors.set(sync_lane_, 0);
  if (pageable_lane_ != 0 && role.stages_copy) factors.set(pageable_lane_, 0);
  return factors;
}

Lanes Scenarios::of_work(const timeline::GpuSlice& slice, const timeline::ThreadSlice* launch) {
  Lanes factors = 1;
  if (what_if_lane_ != 0)
    factors.set(what_if_lane_, list_[what_if_lane_ - 1].what_if->of_work(
                                   slice, launch, analyses_.gaps.stack_of(launch)));
  if (pageable_lane_ != 0 && is_large_pageable_copy(slice)) factors.set(pageable_lane_, 0);
  if (communication_lane_ != 0 && analyses_.collective_kernels.has(slice))
    factors.set(communication_lane_, 0);
  return factors;
}

}  // namespace weave::analysis
