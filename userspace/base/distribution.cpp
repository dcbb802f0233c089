#include "base/distribution.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace weave {
namespace {

constexpr uint64_t kKeptBits = 8;

}  // namespace

void Distribution::add(uint64_t value) {
  ++count_;
  total_ += value;
  min_ = std::min(min_, value);
  max_ = std::max(max_, value);
  if (count_ <= kExactValues) {
    exact_.push_back(value);
    return;
  }
  if (!exact_.empty()) move_exact_values_to_buckets();
  add_to_bucket(value);
}

void Distribution::move_exact_values_to_buckets() {
  for (const uint64_t value : std::exchange(exact_, {})) add_to_bucket(value);
}

void Distribution::merge(const Distribution& other) {
  for (const uint64_t value : other.exact_) add(value);
  if (other.buckets_.empty()) return;
  move_exact_values_to_buckets();
  count_ += other.count_;
  total_ += other.total_;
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
  if (!exact_.empty()) {
    std::vector<uint64_t> values = exact_;
    const auto place = values.begin() + static_cast<ptrdiff_t>(rank - 1);
    std::nth_element(values.begin(), place, values.end());
    return *place;
  }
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
