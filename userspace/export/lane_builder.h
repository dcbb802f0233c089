// Reduces any number of slices to a lane of bounded size, without changing the time of any
// category.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "export/chart.h"

namespace weave::exporters {

// Divides a time into equal cells.
class Grid {
 public:
  Grid(Interval extent, size_t cells);

  size_t size() const { return cells_; }
  uint64_t cell_ns() const { return static_cast<uint64_t>(cell_ns_); }
  // A time outside the extent is in the nearest cell.
  size_t cell_of(uint64_t time) const;
  uint64_t start_of(size_t cell) const;

 private:
  Interval extent_;
  size_t cells_;
  double cell_ns_;
};

// Decides which slices are kept one by one: those that are at least as long as a bin, and those in
// the times that keep_near() has chosen.
class Detail {
 public:
  Detail(Interval extent, size_t bins);

  // Notes that there is such a slice, and returns whether it is kept.
  bool count_and_keep(const Slice& slice);
  // Of the slices counted so far, keeps at most so many from now on: those nearest to the times.
  void keep_near(std::span<const uint64_t> times, uint64_t most_slices);
  void set_bins(size_t bins) { bins_ = Grid(extent_, bins); }

  Interval extent() const { return extent_; }
  const Grid& bins() const { return bins_; }

 private:
  Interval extent_;
  Grid bins_, cells_;
  std::vector<uint64_t> counts_;  // These two have an entry for each of `cells_`.
  std::vector<bool> is_kept_;
};

class LaneBuilder {
 public:
  LaneBuilder(Lane lane, size_t max_rows, Detail& detail)
      : lane_(std::move(lane)), max_rows_(max_rows), detail_(&detail) {}

  // Puts the slice in the first row that is free at its start, so a nested one lies below the one
  // around it. Slices must come in order of start.
  void add(const Slice& slice);
  // The slice must start after all that is in the row has ended.
  void add_to_row(size_t row, const Slice& slice);
  // Adds the lane to the group, unless it is empty.
  void finish(Group& group);

 private:
  struct OpenRow {
    uint64_t end = 0;
    Bin bin;
    Slice first_in_bin;  // A bin of only one slice would be no smaller than the slice.
  };

  void close_bin(size_t row);

  Lane lane_;
  size_t max_rows_;
  Detail* detail_;
  std::vector<OpenRow> open_rows_;
};

// Sums time by category in each cell of a grid. Unlike in a row, the times may overlap and come in
// any order.
class ShareGrid {
 public:
  explicit ShareGrid(const Grid& grid) : grid_(grid) {}

  // The category has this fraction of the time.
  void add(Interval time, CategoryId category, double fraction);
  // Returns a bin for each cell that has any time.
  std::vector<Bin> bins() const;
  // Each list is empty, or has the category's time in each cell.
  const std::vector<std::vector<double>>& ns_by_category() const { return ns_; }

 private:
  Grid grid_;
  std::vector<std::vector<double>> ns_;
};

// Joins slices that follow each other at once and differ only in their stacks. Each CPU sample
// starts a new slice, and the stack of the longest stands for them all.
class SliceJoiner {
 public:
  explicit SliceJoiner(LaneBuilder lane) : lane_(std::move(lane)) {}

  // `place` tells apart the lines of one function.
  void add(const Slice& slice, uint32_t place);
  void finish(Group& group);

 private:
  LaneBuilder lane_;
  std::optional<Slice> open_;
  uint32_t place_ = 0;
  uint64_t longest_ns_ = 0;
};

}  // namespace weave::exporters
