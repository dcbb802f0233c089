#include "export/lane_builder.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "analysis/sort_rows.h"

namespace weave::exporters {
namespace {

// Detail is kept or dropped for one such part of the time at once.
constexpr size_t kDetailCells = 8192;

}  // namespace

Grid::Grid(Interval extent, size_t cells)
    : extent_(extent),
      cells_(std::clamp<uint64_t>(extent.end - extent.start, 1, cells)),
      cell_ns_(static_cast<double>(std::max<uint64_t>(extent.end - extent.start, 1)) /
               static_cast<double>(cells_)) {}

size_t Grid::cell_of(uint64_t time) const {
  const uint64_t ns = std::clamp(time, extent_.start, extent_.end) - extent_.start;
  return std::min(static_cast<size_t>(static_cast<double>(ns) / cell_ns_), cells_ - 1);
}

uint64_t Grid::start_of(size_t cell) const {
  if (cell >= cells_) return extent_.end;
  return extent_.start + static_cast<uint64_t>(std::ceil(static_cast<double>(cell) * cell_ns_));
}

Detail::Detail(Interval extent, size_t bins)
    : extent_(extent),
      bins_(extent, bins),
      cells_(extent, kDetailCells),
      counts_(cells_.size()),
      is_kept_(cells_.size()) {}

bool Detail::count_and_keep(const Slice& slice) {
  const size_t cell = cells_.cell_of(slice.start);
  ++counts_[cell];
  return is_kept_[cell] || slice.end - slice.start >= bins_.cell_ns();
}

void Detail::keep_near(std::span<const uint64_t> times, uint64_t most_slices) {
  std::vector<size_t> distances(cells_.size(), SIZE_MAX), nearest_first(cells_.size());
  for (const uint64_t time : times) {
    const size_t centre = cells_.cell_of(time);
    for (size_t cell = 0; cell < cells_.size(); ++cell)
      distances[cell] = std::min(distances[cell], std::max(cell, centre) - std::min(cell, centre));
  }
  std::iota(nearest_first.begin(), nearest_first.end(), 0);
  analysis::sort_rows(nearest_first,
                      [&](size_t a, size_t b) { return distances[a] < distances[b]; });
  for (const size_t cell : nearest_first) {
    is_kept_[cell] = counts_[cell] <= most_slices;
    if (is_kept_[cell]) most_slices -= counts_[cell];
  }
}

void LaneBuilder::add(const Slice& slice) {
  size_t row = 0;
  while (row < open_rows_.size() && open_rows_[row].end > slice.start) ++row;
  add_to_row(row, slice);
}

void LaneBuilder::add_to_row(size_t row, const Slice& slice) {
  if (slice.end < detail_->extent().start || slice.start > detail_->extent().end) return;
  if (row >= max_rows_) {
    ++lane_.left_out;
    return;
  }
  if (row >= open_rows_.size()) {
    open_rows_.resize(row + 1);
    lane_.rows.resize(row + 1);
  }
  OpenRow& open = open_rows_[row];
  open.end = slice.end;
  if (detail_->count_and_keep(slice)) {
    close_bin(row);
    lane_.rows[row].slices.push_back(slice);
    return;
  }

  Bin& bin = open.bin;
  const Grid& grid = detail_->bins();
  if (grid.cell_of(slice.start) != grid.cell_of(bin.start)) close_bin(row);
  if (bin.count++ == 0) {
    bin.start = slice.start;
    open.first_in_bin = slice;
  }
  bin.end = slice.end;
  auto share = std::ranges::find(bin.shares, slice.category, &Share::category);
  if (share == bin.shares.end()) share = bin.shares.insert(share, {slice.category, 0});
  share->ns += slice.end - slice.start;
}

void LaneBuilder::close_bin(size_t row) {
  OpenRow& open = open_rows_[row];
  if (open.bin.count == 0) return;
  if (open.bin.count == 1) {
    lane_.rows[row].slices.push_back(open.first_in_bin);
  } else {
    lane_.rows[row].bins.push_back(std::move(open.bin));
  }
  open.bin = {};
}

void LaneBuilder::finish(Group& group) {
  for (size_t row = 0; row < open_rows_.size(); ++row) close_bin(row);
  if (!lane_.rows.empty()) group.lanes.push_back(std::move(lane_));
}

void ShareGrid::add(Interval time, CategoryId category, double fraction) {
  if (category >= ns_.size()) ns_.resize(category + 1);
  std::vector<double>& cells = ns_[category];
  cells.resize(grid_.size());
  for (size_t cell = grid_.cell_of(time.start); cell <= grid_.cell_of(time.end); ++cell) {
    const uint64_t start = std::max(time.start, grid_.start_of(cell));
    const uint64_t end = std::min(time.end, grid_.start_of(cell + 1));
    if (start < end) cells[cell] += fraction * static_cast<double>(end - start);
  }
}

std::vector<Bin> ShareGrid::bins() const {
  std::vector<Bin> bins;
  for (size_t cell = 0; cell < grid_.size(); ++cell) {
    Bin bin = {.start = grid_.start_of(cell), .end = grid_.start_of(cell + 1)};
    for (CategoryId category = 0; category < ns_.size(); ++category) {
      if (!ns_[category].empty() && ns_[category][cell] >= 0.5)
        bin.shares.push_back({category, static_cast<uint64_t>(std::round(ns_[category][cell]))});
    }
    if (!bin.shares.empty()) bins.push_back(std::move(bin));
  }
  return bins;
}

void SliceJoiner::add(const Slice& slice, uint32_t place) {
  const uint64_t ns = slice.end - slice.start;
  if (open_ && open_->end == slice.start && place_ == place && open_->label == slice.label &&
      open_->category == slice.category && open_->detail == slice.detail &&
      open_->link == slice.link) {
    open_->end = slice.end;
    if (ns > longest_ns_) open_->stack = slice.stack;
    longest_ns_ = std::max(longest_ns_, ns);
    return;
  }
  if (open_) lane_.add(*open_);
  open_ = slice;
  place_ = place;
  longest_ns_ = ns;
}

void SliceJoiner::finish(Group& group) {
  if (open_) lane_.add(*open_);
  lane_.finish(group);
}

}  // namespace weave::exporters
