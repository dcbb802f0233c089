#include "import/time_bounds.h"

#include <algorithm>

namespace weave::importers {
namespace {

constexpr uint64_t kMinuteNs = 60'000'000'000;
constexpr uint64_t kHourNs = 60 * kMinuteNs;
constexpr uint64_t kSilenceNs = 10 * kMinuteNs;
constexpr uint64_t kLongestEventNs = kHourNs * 24 * 7;

constexpr int kBucketBits = 36;
// That many cover 200 days. Only a file of garbage has more.
constexpr size_t kMaxBuckets = 1 << 18;

// How far from a run an event may lie without any other evidence. Long runs have long pauses.
uint64_t reach_of(const TimeCluster& run) {
  constexpr uint64_t kRunLengths = 1000;
  return kRunLengths * std::min(run.last - run.first, kHourNs);
}

// `distance` is from the nearest cluster that is known to be part of the run.
bool is_part_of_run(const TimeCluster& cluster, uint64_t distance, const TimeCluster& run,
                    const TimeCluster& all) {
  // The GPU's clock may differ from the host's, and its work is still worth reporting.
  const bool has_all_gpu_work = cluster.gpu_events > 0 && cluster.gpu_events == all.gpu_events;
  if (has_all_gpu_work || distance <= reach_of(run)) return true;
  // Work that no host event accompanies can only have been queued during the run.
  if (cluster.host_events == 0 && run.host_events > 0)
    return cluster.first > run.last && distance <= kHourNs;
  const bool is_comparable_in_size = cluster.events() > run.events() / 2;
  return is_comparable_in_size || distance <= kHourNs;
}

}  // namespace

void TimeCluster::add(const TimeCluster& other) {
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  host_events += other.host_events;
  gpu_events += other.gpu_events;
}

void TimeBounds::add(uint64_t start, uint64_t end, bool is_gpu_work) {
  uint64_t& latest_end = is_gpu_work ? latest_gpu_end_ : latest_host_end_;
  if (end - start < kLongestEventNs) latest_end = std::max(latest_end, end);
  if (buckets_.entries().size() == kMaxBuckets) return;
  TimeCluster& cluster = start == 0 ? at_zero_ : buckets_[{start >> kBucketBits, 0}];
  cluster.add({.first = start,
               .last = start,
               .host_events = is_gpu_work ? 0U : 1U,
               .gpu_events = is_gpu_work ? 1U : 0U});
}

std::vector<TimeCluster> TimeBounds::find_clusters() const {
  std::vector<TimeCluster> buckets, clusters;
  buckets.reserve(buckets_.entries().size());
  for (const auto& [key, bucket] : buckets_.entries()) buckets.push_back(bucket);
  std::sort(buckets.begin(), buckets.end(),
            [](const TimeCluster& a, const TimeCluster& b) { return a.first < b.first; });
  for (const TimeCluster& bucket : buckets) {
    if (clusters.empty() || bucket.first - clusters.back().last > kSilenceNs)
      clusters.emplace_back();
    clusters.back().add(bucket);
  }
  // A clock may well start with the trace. But a time of 0, a minute before any other, is none.
  if (!clusters.empty() && clusters[0].first <= kMinuteNs) clusters[0].add(at_zero_);
  return clusters;
}

void TimeBounds::settle() {
  const std::vector<TimeCluster> clusters = find_clusters();
  if (clusters.empty()) return;
  TimeCluster all;
  size_t largest = 0;
  for (size_t i = 0; i < clusters.size(); ++i) {
    all.add(clusters[i]);
    if (clusters[i].events() > clusters[largest].events()) largest = i;
  }
  const TimeCluster& run = clusters[largest];
  TimeCluster kept = run;
  for (size_t i = largest + 1; i < clusters.size(); ++i) {
    if (is_part_of_run(clusters[i], clusters[i].first - kept.last, run, all)) kept.add(clusters[i]);
  }
  for (size_t i = largest; i-- > 0;) {
    if (is_part_of_run(clusters[i], kept.first - clusters[i].last, run, all)) kept.add(clusters[i]);
  }
  first_start_ = kept.first;
  last_start_ = kept.last;
  // A kernel that hangs for hours is believed if the host has waited for it.
  const uint64_t shared_end = std::min(latest_host_end_, latest_gpu_end_);
  const bool has_hang = shared_end > kept.last && shared_end - kept.last < kLongestEventNs;
  last_end_ = (has_hang ? shared_end : kept.last) + std::max(reach_of(run), kHourNs);
}

void TimeBounds::learn_from(const TimeBounds& other) {
  if (other.first_start_ > kHourNs) first_start_ = std::max(first_start_, kMinuteNs);
}

}  // namespace weave::importers
