#include "analysis/gaps.h"

#include <algorithm>
#include <string>

#include "analysis/name_filter.h"
#include "analysis/threads.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;
using timeline::ThreadSlice;

// We assume that no runtime takes this long to start work on an idle device, so a delay of this
// length counts as a sign of a wait.
constexpr uint64_t kLongestLaunchLatencyNs = 1'000'000;

// Whether an API call with this name can make GPU work wait for other work.
bool can_order_work(const std::string& call) {
  for (const char* part :
       {"StreamWait", "EnqueueBarrier", "EnqueueMarkerWith", "EnqueueWait", "GraphLaunch"}) {
    if (call.find(part) != std::string::npos) return true;
  }
  return false;
}

}  // namespace

Gaps::Gaps(const timeline::Trace& trace, const Selection& selection)
    : trace_(trace), selection_(selection), threads_(std::make_unique<Threads>(trace)) {
  find_outages();
  if (trace.devices.size() > 1) find_processes_that_order_work();
}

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

void Gaps::find_processes_that_order_work() {
  NameFilter orders_work(trace_.names, can_order_work);
  for (const ThreadSlice& call : trace_.calls) {
    if (orders_work.accepts(call.name)) processes_that_order_work_.insert(call.pid);
  }
}

StackId Gaps::stack_of(const ThreadSlice* launch) {
  return launch != nullptr ? threads_->stack_of(*launch) : timeline::kNoStack;
}

// Returns the time until which `next` seems to have waited for another GPU. That is `submitted` if
// it does not seem to have waited.
//
// Runtimes do not report what a slice waited for, so this is a guess. The candidate is the same
// process's last slice to end on another GPU, between the submission and the start of `next`. It is
// accepted if it ended in the second half of that time, and there is some sign of a wait.
uint64_t Gaps::end_of_dependency(const GpuSlice& next, const ThreadSlice& launch,
                                 uint64_t submitted,
                                 std::span<const GpuSlice* const> latest) const {
  uint64_t end = submitted;
  for (const GpuSlice* other : latest) {
    if (other != nullptr && other->pid == next.pid && other->end <= next.start)
      end = std::max(end, other->end);
  }
  const uint64_t waited_ns = end - submitted;
  const bool ended_in_second_half = waited_ns > next.start - end;
  if (!ended_in_second_half) return submitted;
  const bool has_sign_of_wait = launch.waits || waited_ns >= kLongestLaunchLatencyNs ||
                                processes_that_order_work_.contains(next.pid);
  return has_sign_of_wait ? end : submitted;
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
void Gaps::add_host_time(timeline::TaskId tid, Interval time) {
  uint64_t done_until = time.start;
  for (const Outage& outage : outages_from(time.start)) {
    if (outage.time.start >= time.end) break;
    const uint64_t start = std::max(done_until, outage.time.start);
    const uint64_t end = std::min(time.end, outage.time.end);
    if (done_until < start) threads_->split(tid, {done_until, start}, slices_);
    append(slices_,
           {.start = start, .end = end, .cause = Cause::kUnknown, .missing = outage.missing});
    done_until = end;
  }
  if (done_until < time.end) threads_->split(tid, {done_until, time.end}, slices_);
}

// A gap has up to three parts, of which any may be empty:
//
//   gap.start            submitted                 ready                gap.end
//       |  the host's causes  |  device_dependency  |  launch_latency  |
//
// `next` is the slice that ends the gap, and `submitted` is when its launching call returned.
IdleGap Gaps::explain(Interval gap, const GpuSlice& next, std::span<const GpuSlice* const> latest) {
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
  if (launch == nullptr) {
    add(gap, Cause::kUnknown, why_no_launch(gap));
  } else {
    const uint64_t submitted = std::clamp(launch->end, gap.start, gap.end);
    const uint64_t ready = end_of_dependency(next, *launch, submitted, latest);
    selection_.clip(gap.start, submitted, [&](Interval part) { add_host_time(launch->tid, part); });
    add({submitted, ready}, Cause::kDeviceDependency);
    add({ready, gap.end}, Cause::kLaunchLatency);
  }
  return {.device = trace_.device_of(next),
          .launch = launch,
          .launch_stack = launch_stack,
          .slices = slices_};
}

}  // namespace weave::analysis
