// Summarises durations or latencies: their count, sum and percentiles.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace weave {

// Takes any number of values in bounded memory. Up to kExactValues of them are kept, so their
// percentiles are exact. Beyond that they go into a histogram, which is right to within 0.4 %.
class Distribution {
 public:
  static constexpr size_t kExactValues = 1024;

  void add(uint64_t value);
  void merge(const Distribution& other);

  uint64_t count() const { return count_; }
  uint64_t total() const { return total_; }
  uint64_t max() const { return max_; }

  // These need at least one value.
  uint64_t mean() const { return (total_ + count_ / 2) / count_; }
  // Returns the least value that `percent` % of the values do not exceed.
  uint64_t percentile(unsigned percent) const;

 private:
  void add_to_bucket(uint64_t value, uint64_t times = 1);
  void move_values_to_buckets();
  uint64_t value_in_buckets(uint64_t rank) const;

  uint64_t count_ = 0;
  uint64_t total_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint64_t> values_;  // These are not in the histogram.
  // The histogram keeps a value's 8 most significant bits and drops the rest, as a floating-point
  // number does. The first index is the number of bits dropped, and the second is the bits kept.
  std::vector<std::vector<uint64_t>> buckets_;
};

}  // namespace weave
