#include "analysis/gaps.h"

namespace weave::analysis {
namespace {

using timeline::Span;
using timeline::Work;

// No runtime takes this long to start work on an idle device, so a wait needs no other proof.
constexpr uint64_t kSurelyWaitedNs = 1'000'000;

}  // namespace

Gaps::Gaps(const timeline::Trace& trace, const Selection& selection)
    : trace_(trace), selection_(selection), threads_(trace) {
  std::vector<Interval> blind = trace.lost_times;
  for (const timeline::Pause& pause : trace.pauses)
    blind.push_back({pause.start, pause.end.value_or(UINT64_MAX)});
  unite(blind);
  for (const Interval& time : blind) {
    const bool paused = std::ranges::any_of(trace.pauses, [&](const auto& pause) {
      return pause.start >= time.start && pause.start < time.end;
    });
    blind_.emplace_back(time, paused ? Lack::kPause : Lack::kRecords);
  }

  if (trace.devices.size() < 2) return;
  std::map<uint32_t, bool> orders_work;
  for (const Span& call : trace.calls) {
    const auto [entry, is_new] = orders_work.try_emplace(call.name);
    for (const char* word :
         {"StreamWait", "EnqueueBarrier", "EnqueueMarkerWith", "EnqueueWait", "GraphLaunch"})
      entry->second =
          entry->second || (is_new && trace.names.text(call.name).find(word) != std::string::npos);
    if (entry->second) waiting_processes_.insert(call.pid);
  }
}

StackId Gaps::stack_of(const Span* launch) {
  if (launch == nullptr) return timeline::kNoStack;
  const StackId own = trace_.stack_of(*launch);
  return own != timeline::kNoStack ? own : threads_.context_at(launch->tid, launch->start);
}

// Runtimes do not tell what work waited for. We take it to be the process's last work to end on
// another device, if that ended nearer to this one's start than to its launch.
uint64_t Gaps::dependency_end(const Work& work, const Span& launch, uint64_t from,
                              std::span<const Work* const> latest) {
  uint64_t end = from;
  for (const Work* other : latest) {
    if (other != nullptr && other->pid == work.pid && other->end <= work.start)
      end = std::max(end, other->end);
  }
  const bool may_wait =
      launch.waits || end - from >= kSurelyWaitedNs || waiting_processes_.contains(work.pid);
  return may_wait && work.start - end < end - from ? end : from;
}

Gaps::Blind::const_iterator Gaps::blind_after(uint64_t time) const {
  return std::ranges::upper_bound(blind_, time, {},
                                  [](const auto& entry) { return entry.first.end; });
}

Lack Gaps::why_no_launch(Interval gap) const {
  const auto blind = blind_after(gap.start);
  return blind != blind_.end() && blind->first.start < gap.end ? blind->second : Lack::kLaunch;
}

void Gaps::split_host_time(uint32_t tid, Interval time) {
  for (auto blind = blind_after(time.start); blind != blind_.end() && blind->first.start < time.end;
       ++blind) {
    const Interval part = {std::max(time.start, blind->first.start),
                           std::min(time.end, blind->first.end)};
    if (time.start < part.start) threads_.split(tid, {time.start, part.start}, pieces_);
    pieces_.push_back({part.start, part.end, Cause::kUnknown, timeline::kNoStack, blind->second});
    time.start = part.end;
  }
  if (time.start < time.end) threads_.split(tid, time, pieces_);
}

IdleGap Gaps::explain(Interval gap, const Work& work, std::span<const Work* const> latest) {
  pieces_.clear();
  const Span* launch = trace_.launch_of(work);
  const StackId stack = stack_of(launch);
  const auto add = [&](uint64_t start, uint64_t end, Cause cause, Lack lack) {
    selection_.clip(start, end, [&](Interval part) {
      pieces_.push_back({part.start, part.end, cause, stack, lack});
    });
  };
  if (launch == nullptr) {
    add(gap.start, gap.end, Cause::kUnknown, why_no_launch(gap));
  } else {
    const uint64_t submitted = std::clamp(launch->end, gap.start, gap.end);
    const uint64_t free =
        latest.size() > 1 ? dependency_end(work, *launch, submitted, latest) : submitted;
    selection_.clip(gap.start, submitted,
                    [&](Interval part) { split_host_time(launch->tid, part); });
    add(submitted, free, Cause::kDeviceDependency, Lack::kNothing);
    add(free, gap.end, Cause::kLaunchLatency, Lack::kNothing);
  }
  return {trace_.device_of(work), launch, stack, pieces_};
}

}  // namespace weave::analysis
