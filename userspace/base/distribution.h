#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace weave {

// Count, sum and percentiles of any number of values, in bounded memory. Percentiles are exact up
// to kExactValues values, and within 0.4 % after that.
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
  // The least value that `percent` % of the values do not exceed.
  uint64_t percentile(unsigned percent) const;

 private:
  void add_to_bucket(uint64_t value, uint64_t times = 1);
  void give_up_exact_values();

  uint64_t count_ = 0;
  uint64_t total_ = 0;
  uint64_t min_ = UINT64_MAX;
  uint64_t max_ = 0;
  std::vector<uint64_t> exact_;
  // By the low bits that a value drops, then by the bits that it keeps.
  std::vector<std::vector<uint64_t>> buckets_;
};

}  // namespace weave
