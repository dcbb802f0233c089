#include "import/time_bounds.h"

#include <algorithm>

namespace weave::importers {
namespace {

constexpr uint64_t kMinuteNs = 60'000'000'000;
constexpr uint64_t kHourNs = 60 * kMinuteNs;
constexpr uint64_t kDayNs = 24 * kHourNs;

constexpr int kBucketBits = 36;
// That many cover 200 days. Only a file of garbage has more.
constexpr size_t kMaxBuckets = 1 << 18;

}  // namespace

void TimeBounds::Cluster::add(const Cluster& other) {
  first = std::min(first, other.first);
  last = std::max(last, other.last);
  events += other.events;
  gpu_events += other.gpu_events;
}

void TimeBounds::add(uint64_t start, bool is_gpu_work) {
  if (buckets_.entries().size() == kMaxBuckets) return;
  buckets_[{start >> kBucketBits, start == 0}].add(
      {.first = start, .last = start, .events = 1, .gpu_events = is_gpu_work ? 1U : 0U});
}

std::vector<TimeBounds::Cluster> TimeBounds::find_clusters() const {
  std::vector<Cluster> buckets, clusters;
  buckets.reserve(buckets_.entries().size());
  for (const auto& [key, bucket] : buckets_.entries()) buckets.push_back(bucket);
  std::sort(buckets.begin(), buckets.end(),
            [](const Cluster& a, const Cluster& b) { return a.first < b.first; });
  for (const Cluster& bucket : buckets) {
    if (clusters.empty() || bucket.first - clusters.back().last > kHourNs) clusters.emplace_back();
    clusters.back().add(bucket);
  }
  return clusters;
}

void TimeBounds::settle() {
  // A clock may well start with the trace. But a time of 0, a minute before any other, is none.
  Cluster after_zero;
  for (const auto& [key, bucket] : buckets_.entries()) {
    if (bucket.first != 0) after_zero.add(bucket);
  }
  if (after_zero.events > 0 && after_zero.first > kMinuteNs) buckets_[{0, 1}] = Cluster();

  std::vector<Cluster> clusters = find_clusters();
  std::erase_if(clusters, [](const Cluster& cluster) { return cluster.events == 0; });
  if (clusters.empty()) return;
  Cluster all, run;
  for (const Cluster& cluster : clusters) {
    all.add(cluster);
    if (cluster.events > run.events) run = cluster;
  }
  const uint64_t reach = 1000 * std::min(run.last - run.first, kHourNs);
  Cluster kept = run;
  for (const Cluster& cluster : clusters) {
    const uint64_t distance =
        cluster.first > run.last ? cluster.first - run.last : run.first - cluster.last;
    const bool has_all_gpu_work = cluster.gpu_events > 0 && cluster.gpu_events == all.gpu_events;
    if (2 * cluster.events > run.events || has_all_gpu_work || distance <= reach) kept.add(cluster);
  }
  first_start_ = kept.first;
  last_start_ = kept.last;
  last_end_ = kept.last + std::max(reach, kDayNs);
}

}  // namespace weave::importers
