#include "base/distribution.h"

#include <algorithm>
#include <bit>
#include <numeric>

namespace weave {
namespace {

constexpr uint64_t kKeptBits = 8;
// A report adds to thousands of histograms in turn, which do not all fit in the CPU's cache. So
// values go into a histogram this many at a time.
constexpr size_t kBatchValues = 64;

}  // namespace

void Distribution::add(uint64_t value) {
  ++count_;
  total_ += value;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
  values_.push_back(value);
  // The CPU cannot follow thousands of lists at once, so it is told of this one's next cache line.
  __builtin_prefetch(values_.data() + std::min(values_.size() + 8, values_.capacity()), 1);
  if (count_ > kExactValues && values_.size() >= kBatchValues) move_values_to_buckets();
}

void Distribution::move_values_to_buckets() {
  for (const uint64_t value : values_) add_to_bucket(value);
  if (values_.capacity() > kBatchValues) values_ = std::vector<uint64_t>();
  values_.clear();
}

void Distribution::merge(const Distribution& other) {
  if (count_ == 0) {
    *this = other;
    return;
  }
  for (const uint64_t value : other.values_) add(value);
  if (other.buckets_.empty()) return;
  count_ += other.count_ - other.values_.size();
  total_ += other.total_ - std::accumulate(other.values_.begin(), other.values_.end(), uint64_t{0});
  min_ = std::min(min_, other.min_);
  max_ = std::max(max_, other.max_);
  for (size_t dropped = 0; dropped < other.buckets_.size(); ++dropped) {
    for (uint64_t kept = 0; kept < other.buckets_[dropped].size(); ++kept) {
      add_to_bucket(kept << dropped, other.buckets_[dropped][kept]);
    }
  }
}

void Distribution::add_to_bucket(uint64_t value, uint64_t times) {
  const uint64_t dropped = std::max<uint64_t>(std::bit_width(value), kKeptBits) - kKeptBits;
  if (buckets_.size() <= dropped) buckets_.resize(dropped + 1);
  if (buckets_[dropped].empty()) buckets_[dropped].resize(size_t{1} << kKeptBits);
  buckets_[dropped][value >> dropped] += times;
}

uint64_t Distribution::percentile(unsigned percent) const {
  const uint64_t rank = std::max<uint64_t>((count_ * percent + 99) / 100, 1);
  if (buckets_.empty() && !values_.empty()) {
    std::vector<uint64_t> values = values_;
    const auto place = values.begin() + static_cast<ptrdiff_t>(rank - 1);
    std::nth_element(values.begin(), place, values.end());
    return *place;
  }
  Distribution all = *this;
  all.move_values_to_buckets();
  return all.value_in_buckets(rank);
}

uint64_t Distribution::value_in_buckets(uint64_t rank) const {
  uint64_t seen = 0;
  for (size_t dropped = 0; dropped < buckets_.size(); ++dropped) {
    for (uint64_t kept = 0; kept < buckets_[dropped].size(); ++kept) {
      seen += buckets_[dropped][kept];
      const uint64_t middle = (kept << dropped) + (uint64_t{1} << dropped) / 2;
      if (seen >= rank) return std::clamp(middle, min_, max_);
    }
  }
  return max_;
}

}  // namespace weave
