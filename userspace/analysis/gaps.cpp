#include "analysis/gaps.h"

#include <algorithm>

#include "analysis/own_code.h"
#include "analysis/range_names.h"
#include "analysis/threads.h"
#include "analysis/wait_chains.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::ThreadSlice;

}  // namespace

Gaps::Gaps(const timeline::Trace& trace, const Selection& selection, OwnCode& own_code)
    : trace_(trace),
      selection_(selection),
      own_code_(own_code),
      threads_(std::make_unique<Threads>(trace)),
      chains_(std::make_unique<WaitChains>(trace, *threads_, own_code)),
      dependencies_(trace) {
  find_outages();
}

Gaps::Gaps(const Gaps& other, OwnCode& own_code)
    : trace_(other.trace_),
      selection_(other.selection_),
      own_code_(own_code),
      threads_(std::make_unique<Threads>(*other.threads_)),
      chains_(std::make_unique<WaitChains>(trace_, *threads_, own_code)),
      dependencies_(other.dependencies_),
      outages_(other.outages_) {}

Gaps::~Gaps() = default;

// Losses and pauses that touch become one outage, which counts as a pause if it has one in it.
void Gaps::find_outages() {
  std::vector<Interval> times = trace_.lost_times;
  for (const timeline::Pause& pause : trace_.pauses)
    times.push_back({pause.start, pause.end.value_or(UINT64_MAX)});
  unite(times);
  for (const Interval& time : times) {
    MissingData missing = MissingData::kLostRecords;
    for (const timeline::Pause& pause : trace_.pauses) {
      if (pause.start >= time.start && pause.start < time.end)
        missing = MissingData::kPausedRecording;
    }
    outages_.push_back({time, missing});
  }
}

StackId Gaps::stack_of(const ThreadSlice* launch) {
  return launch != nullptr ? threads_->stack_of(*launch) : timeline::kNoStack;
}

// The outages that end after `time`.
std::span<const Gaps::Outage> Gaps::outages_from(uint64_t time) const {
  const Outage* const end = outages_.data() + outages_.size();
  return {std::partition_point(outages_.data(), end,
                               [&](const Outage& outage) { return outage.time.end <= time; }),
          end};
}

// If the gap overlaps an outage, that is the likely reason why its launching call is missing.
MissingData Gaps::why_no_launch(Interval gap) const {
  const std::span<const Outage> outages = outages_from(gap.start);
  const bool overlaps = !outages.empty() && outages.front().time.start < gap.end;
  return overlaps ? outages.front().missing : MissingData::kLaunchCall;
}

// Adds slices for what the thread was doing. Time in an outage is unknown, whatever it seems to be.
void Gaps::add_host_time(timeline::TaskId pid, timeline::TaskId tid, Interval time) {
  uint64_t done_until = time.start;
  for (const Outage& outage : outages_from(time.start)) {
    if (outage.time.start >= time.end) break;
    const uint64_t start = std::max(done_until, outage.time.start);
    const uint64_t end = std::min(time.end, outage.time.end);
    if (done_until < start) chains_->split(pid, tid, {done_until, start}, slices_);
    append(slices_,
           {.start = start, .end = end, .cause = Cause::kUnknown, .missing = outage.missing});
    done_until = end;
  }
  if (done_until < time.end) chains_->split(pid, tid, {done_until, time.end}, slices_);
}

// A run without a sample will get the launch's stack, and time that is no thread's has it already.
void Gaps::name_by_ranges(const ThreadSlice* launch, StackId launch_stack) {
  if (trace_.ranges.empty()) return;
  const auto needs_name = [&](const IdleSlice& slice) {
    const bool borrows_stack = slice.stack == timeline::kNoStack && is_awake(slice.cause);
    return !own_code_.has_own_frame(borrows_stack ? launch_stack : slice.stack);
  };
  if (std::ranges::none_of(slices_, needs_name)) return;
  if (!range_names_) range_names_ = std::make_unique<RangeNames>(trace_);

  unnamed_.swap(slices_);
  slices_.clear();
  for (IdleSlice& slice : unnamed_) {
    if (needs_name(slice) && slice.tid != 0) {
      range_names_->split(slice, slices_);
      continue;
    }
    if (needs_name(slice) && launch != nullptr && slice.cause != Cause::kUnknown)
      slice.range = range_names_->at(launch->tid, launch->start);
    slices_.push_back(slice);
  }
}

// A gap has up to three parts, of which any may be empty:
//
//   gap.start            submitted                 ready                gap.end
//       |  the host's causes  |  device_dependency  |  launch_latency  |
//
// `next` is the slice that ends the gap, and `submitted` is when its launching call returned. If
// `next` is a later node of a graph, all the time after `submitted` is a graph_gap.
IdleGap Gaps::explain(Interval gap, const GpuSlice& next, bool is_later_node,
                      std::span<const GpuSlice* const> latest) {
  slices_.clear();
  const ThreadSlice* launch = trace_.launch_of(next);
  const StackId launch_stack = stack_of(launch);
  const auto add = [&](Interval time, Cause cause, MissingData missing = MissingData::kNothing) {
    selection_.clip(time.start, time.end, [&](Interval part) {
      append(slices_, {.start = part.start,
                       .end = part.end,
                       .cause = cause,
                       .stack = launch_stack,
                       .missing = missing});
    });
  };
  if (launch == nullptr && is_later_node) {
    add(gap, Cause::kGraphGap);
  } else if (launch == nullptr) {
    add(gap, Cause::kUnknown, why_no_launch(gap));
  } else {
    const uint64_t submitted = std::clamp(launch->end, gap.start, gap.end);
    selection_.clip(gap.start, submitted,
                    [&](Interval part) { add_host_time(launch->pid, launch->tid, part); });
    if (is_later_node) {
      add({submitted, gap.end}, Cause::kGraphGap);
    } else {
      const uint64_t ready = dependencies_.end_of_wait(next, *launch, submitted, latest);
      add({submitted, ready}, Cause::kDeviceDependency);
      add({ready, gap.end}, Cause::kLaunchLatency);
    }
  }
  name_by_ranges(launch, launch_stack);
  return {.device = trace_.device_of(next),
          .launch = launch,
          .launch_stack = launch_stack,
          .slices = slices_};
}

IdleGap Gaps::explain_tail(Interval time, const GpuSlice& last) {
  slices_.clear();
  const ThreadSlice* launch = trace_.launch_of(last);
  selection_.clip(time.start, time.end, [&](Interval part) {
    add_host_time(last.pid, launch != nullptr ? launch->tid : last.pid, part);
  });
  name_by_ranges(nullptr, timeline::kNoStack);
  return {.device = trace_.device_of(last)};
}

Interval Gaps::extent_of_input(timeline::TaskId pid) const {
  const timeline::Input* input = trace_.input_of(pid);
  return input != nullptr ? input->extent : trace_.extent;
}

// A GPU that has unfinished work is not idle. Work that ended with its process does not count.
uint64_t Gaps::end_of_tail(const GpuSlice& last) const {
  const uint64_t end = extent_of_input(last.pid).end;
  for (const timeline::UnfinishedLaunch& launch : trace_.unfinished) {
    if (launch.device == trace_.device_of(last) &&
        (launch.pid == last.pid || launch.seen_at > last.end))
      return std::min(end, std::max(last.end, launch.launched_at));
  }
  return end;
}

void Gaps::for_each_edge(const std::function<void(const IdleGap&)>& visit) {
  // The time before the job has started and after it has ended is no loss of the job's.
  const auto visit_as = [&](IdlePart part, IdleGap gap) {
    std::erase_if(slices_,
                  [](const IdleSlice& slice) { return slice.missing == MissingData::kNoThread; });
    gap.part = part;
    gap.slices = slices_;
    if (!slices_.empty()) visit(gap);
  };
  if (const timeline::TaskId pid = trace_.first_polled_process; trace_.devices.empty()) {
    if (pid == 0 || !selection_.has_process(pid)) return;
    slices_.clear();
    selection_.clip(trace_.extent.start, trace_.extent.end,
                    [&](Interval part) { add_host_time(pid, pid, part); });
    name_by_ranges(nullptr, timeline::kNoStack);
    return visit_as(IdlePart::kLead, {});
  }

  std::vector<const GpuSlice*> first(trace_.devices.size()), last(trace_.devices.size());
  for (const GpuSlice& slice : trace_.gpu_slices) {
    if (!selection_.has_owner(slice)) continue;
    const uint32_t device = trace_.device_of(slice);
    if (first[device] == nullptr) first[device] = &slice;
    if (last[device] == nullptr || last[device]->end < slice.end) last[device] = &slice;
  }
  dependencies_.restart();
  const std::vector<const GpuSlice*> none_yet(trace_.devices.size());
  for (size_t device = 0; device < first.size(); ++device) {
    if (first[device] == nullptr) continue;
    const Interval lead = {extent_of_input(first[device]->pid).start, first[device]->start};
    const Interval tail = {last[device]->end, end_of_tail(*last[device])};
    if (lead.start < lead.end)
      visit_as(IdlePart::kLead, explain(lead, *first[device], false, none_yet));
    visit_as(IdlePart::kTail, explain_tail(tail, *last[device]));
  }
}

}  // namespace weave::analysis
