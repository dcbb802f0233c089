#include "flight/triggers.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

namespace weave::flight {
namespace {

using perfdata::DumpCause;
using perfdata::UnfinishedWork;

// A step of some microseconds is made many times as long by any preemption.
constexpr uint64_t kLeastDelayOfStepNs = 10'000'000;

}  // namespace

// A process describes a GPU before its first work, unless we attached to it later than that.
uint64_t& Triggers::busy_until(Agent agent) {
  std::string& identity = identities_[agent];
  if (identity.empty()) identity = fmt::format("{} of {}", agent.second, agent.first);
  return busy_until_[identity];
}

// A stall that was over before look_for_stalls() could see it shows in the work that ends it.
void Triggers::add(const ParsedRecord& record) {
  if (options_.slow_step_factor != 0 || options_.times_steps) add_to_steps(record);
  if (options_.stall_ns == 0) return;
  if (record.role == Role::kDevice && !record.name.empty())
    identities_.try_emplace({record.pid, record.agent}, record.name);
  if (record.role != Role::kWork) return;
  uint64_t& until = busy_until({record.pid, record.agent});
  if (until != 0) fire_if_stalled(DumpCause::kIdleGpu, until, record.start);
  fire_if_stalled(DumpCause::kUnfinishedWork, record.start, record.end);
  until = std::max(until, record.end);
}

void Triggers::add_to_steps(const ParsedRecord& record) {
  if (record.role == Role::kLoss) {
    for (auto& [pid, clock] : step_clocks_) clock.skip_step();
  }
  if (record.role < Role::kRangeBegin || record.role > Role::kCall) return;
  const std::optional<Step> step =
      step_clocks_.try_emplace(record.pid, options_.step_glob).first->second.add(record);
  if (!step || options_.slow_step_factor == 0 || step->start < steps_from_ || fired_) return;
  const double limit_ns = options_.slow_step_factor * static_cast<double>(step->median_ns);
  if (static_cast<double>(step->ns) >= limit_ns &&
      step->ns >= step->median_ns + kLeastDelayOfStepNs)
    fired_ = {.cause = DumpCause::kSlowStep, .ns = step->ns};
}

void Triggers::fire_if_stalled(DumpCause cause, uint64_t since, uint64_t until) {
  if (!fired_ && since >= stalls_from_ && until >= since + options_.stall_ns)
    fired_ = {.cause = cause, .ns = until - since};
}

void Triggers::look_for_stalls(uint64_t now, std::span<const UnfinishedWork> unfinished) {
  if (options_.stall_ns == 0) return;
  look_for_stuck_work(now, unfinished);
  last_look_ = now;
  std::set<const uint64_t*> gpus_with_work;
  for (const UnfinishedWork& work : unfinished) {
    if (work.launched_at >= stalls_from_)
      gpus_with_work.insert(&busy_until({work.pid, work.agent}));
  }
  for (const auto& [identity, until] : busy_until_) {
    if (until != 0 && !gpus_with_work.contains(&until))
      fire_if_stalled(DumpCause::kIdleGpu, until, now);
  }
}

void Triggers::look_for_stuck_work(uint64_t now, std::span<const UnfinishedWork> unfinished) {
  std::map<uint32_t, const UnfinishedWork*> oldest;
  // An earlier dump has shown these processes' stuck work, and their newer work waits behind it.
  std::set<uint32_t> still_stuck;
  for (const UnfinishedWork& work : unfinished) {
    if (work.launched_at < stalls_from_) {
      if (busy_until({work.pid, work.agent}) <= steps_from_) still_stuck.insert(work.pid);
      continue;
    }
    const UnfinishedWork*& of_process = oldest[work.pid];
    if (of_process == nullptr || work.launched_at < of_process->launched_at) of_process = &work;
  }
  std::erase_if(oldest_work_, [&](const auto& entry) { return !oldest.contains(entry.first); });
  for (const auto& [pid, work] : oldest) {
    OldestWork& known = oldest_work_[pid];
    // Work that waits in a long queue is not stuck, so its time counts from when it came first.
    if (known.since == 0 || known.correlation != work->correlation || still_stuck.contains(pid))
      known = {.correlation = work->correlation, .since = std::max(work->launched_at, last_look_)};
    if (!still_stuck.contains(pid)) fire_if_stalled(DumpCause::kUnfinishedWork, known.since, now);
  }
}

// A stall that had only just begun is not what the dump explains, and so gets one of its own.
void Triggers::note_dump(uint64_t end) {
  steps_from_ = end;
  stalls_from_ = std::max(stalls_from_, end - std::min(end, options_.stall_ns / 2));
  fired_.reset();
}

void Triggers::restart(uint64_t now) {
  steps_from_ = stalls_from_ = now;
  for (auto& [identity, until] : busy_until_) until = until != 0 ? now : 0;
  for (auto& [pid, clock] : step_clocks_) clock.skip_step();
}

void Triggers::forget_process(uint32_t pid) {
  step_clocks_.erase(pid);
  std::erase_if(identities_, [&](const auto& entry) { return entry.first.first == pid; });
}

std::map<uint32_t, StepTime> Triggers::recent_steps(uint64_t start, uint64_t end) const {
  std::map<uint32_t, StepTime> times;
  for (const auto& [pid, clock] : step_clocks_) {
    if (const std::optional<StepTime> step = clock.recent_step(start, end)) times[pid] = *step;
  }
  return times;
}

}  // namespace weave::flight
