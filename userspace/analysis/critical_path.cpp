#include "analysis/critical_path.h"

#include <algorithm>

#include "analysis/analyses.h"

namespace weave::analysis {
namespace {

// Naming all the host's time would take as long as the replay did. So in a large trace, only one in
// every few of the run's equal parts is named, and stands for the others.
class HostSampler {
 public:
  HostSampler(const timeline::Trace& trace, Interval run)
      : start_(run.start),
        part_ns_(std::max<uint64_t>((run.end - run.start) / kParts, 1)),
        stride_(std::min(trace.calls.size() / kCallsToName + 1, kMaxStride)) {}

  bool is_sampled() const { return stride_ > 1; }

  void add(timeline::TaskId tid, Interval time, ActivitySummer& summer) const {
    if (!is_sampled()) return summer.add_thread(tid, time);
    for (uint64_t part = (time.start - start_) / part_ns_ / stride_ * stride_;
         start_ + part * part_ns_ < time.end; part += stride_) {
      const uint64_t start = start_ + part * part_ns_;
      summer.add_thread(tid, {std::max(time.start, start), std::min(time.end, start + part_ns_)},
                        static_cast<double>(stride_));
    }
  }

 private:
  // The number of parts is a prime, so that they do not fall in with the steps.
  static constexpr uint64_t kParts = 20'011, kCallsToName = 100'000, kMaxStride = 20;

  uint64_t start_, part_ns_, stride_;
};

}  // namespace

CriticalPath PathLog::trace_back(Analyses& analyses, const Moment& end, uint64_t start) {
  const Selection& selection = analyses.selection;
  const HostSampler sampler(analyses.trace, {start, end.time});
  CriticalPath path = {.activities = {}, .is_sampled = sampler.is_sampled()};
  ActivitySummer summer(analyses);
  const uint32_t last = store(end.path);
  const std::span<const PathLink> links = links_.items();
  uint64_t until = end.time;
  for (uint32_t index = last; index != PathLink::kNone && until > start;
       index = links[index].previous) {
    const PathLink& link = links[index];
    const uint64_t since = std::clamp(link.since, start, until);
    const bool is_thread = (link.owner & kThreadBit) != 0;
    if (analyses.visit_critical_path && since < until) {
      analyses.visit_critical_path(
          {.time = {since, until},
           .tid = is_thread ? link.owner & ~kThreadBit : 0,
           .work = is_thread ? nullptr : &analyses.trace.gpu_slices[link.owner]});
    }
    if (is_thread) {
      selection.clip(since, until, [&](Interval part) {
        path.host_ns += part.end - part.start;
        sampler.add(link.owner & ~kThreadBit, part, summer);
      });
    } else {
      const timeline::GpuSlice& slice = analyses.trace.gpu_slices[link.owner];
      const uint64_t work_start = std::clamp(slice.start, since, until);
      const uint64_t ns = selection.overlap(work_start, until);
      const uint64_t latency_ns = selection.overlap(since, work_start);
      path.latency_ns += latency_ns;
      if (analyses.trace.launch_of(slice) == nullptr) path.unknown_latency_ns += latency_ns;
      uint64_t& other_ns =
          slice.kind == timeline::OperationKind::kKernel ? path.kernel_ns : path.copy_ns;
      (analyses.collective_kernels.has(slice) ? path.collective_ns : other_ns) += ns;
      if (ns > 0) summer.add_work(slice, static_cast<double>(ns));
    }
    until = since;
  }
  path.activities = summer.finish();
  return path;
}

}  // namespace weave::analysis
