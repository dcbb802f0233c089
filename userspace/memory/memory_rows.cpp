#include "memory/memory_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

namespace weave::memory {
namespace {

bool is_before_by_name(const MemoryRow& a, const MemoryRow& b) {
  if (a.interval_start != b.interval_start) return a.interval_start < b.interval_start;
  if (a.type != b.type) return a.type < b.type;
  return a.keys < b.keys;
}

bool is_before_by_count(const MemoryRow& a, const MemoryRow& b) {
  if (a.interval_start == b.interval_start && a.count != b.count) return a.count > b.count;
  return is_before_by_name(a, b);
}

std::vector<MemoryRow> merge_and_sort(std::vector<MemoryRow> rows) {
  std::sort(rows.begin(), rows.end(), is_before_by_name);
  std::vector<MemoryRow> merged;
  for (MemoryRow& row : rows) {
    if (merged.empty() || is_before_by_name(merged.back(), row)) {
      merged.push_back(std::move(row));
    } else {
      merged.back().count += row.count;
      merged.back().latency.merge(row.latency);
    }
  }
  std::sort(merged.begin(), merged.end(), is_before_by_count);
  return merged;
}

void add_range_to(MemoryRow& row, const MemoryTally& tally, size_t range) {
  row.count += tally.count_in(range);
  if (const Distribution* latency = tally.latency_in(range)) row.latency.merge(*latency);
}

// The tree has a node for each resource, with the same index. After them come a node for the
// samples that are in no resource, and then the root.
class ResourceTree {
 public:
  explicit ResourceTree(const MemoryTally& tally)
      : resources_(tally.map().resources()),
        outside_(resources_.size()),
        root_(outside_ + 1),
        rows_(root_),
        children_(root_ + 1) {
    for (size_t range = 0; range < tally.map().ranges().size(); ++range) {
      if (tally.count_in(range) == 0) continue;
      const size_t innermost = tally.map().ranges()[range].innermost.value_or(outside_);
      for (size_t node = innermost; node != root_; node = parent_of(node))
        add_range_to(rows_[node], tally, range);
    }
    for (size_t node = 0; node < root_; ++node) {
      if (rows_[node].count > 0) children_[parent_of(node)].push_back(node);
    }
  }

  std::vector<MemoryRow> take_rows() {
    std::vector<MemoryRow> rows;
    append_children(root_, 0, rows);
    return rows;
  }

 private:
  size_t parent_of(size_t node) const {
    return node == outside_ ? root_ : resources_[node].parent.value_or(root_);
  }

  std::string name_of(size_t node) const {
    if (node == outside_) return kNoType;
    const Resource& resource = resources_[node];
    return fmt::format("{:x}-{:x} : {}", resource.start, resource.last, resource.label);
  }

  // The parser limits how deeply resources nest, and so how deeply this recurses.
  void append_children(size_t parent, size_t depth, std::vector<MemoryRow>& out) {
    std::vector<size_t>& children = children_[parent];
    std::sort(children.begin(), children.end(), [&](size_t a, size_t b) {
      return rows_[a].count != rows_[b].count ? rows_[a].count > rows_[b].count : a < b;
    });
    for (const size_t node : children) {
      rows_[node].type = name_of(node);
      rows_[node].depth = depth;
      out.push_back(std::move(rows_[node]));
      append_children(node, depth + 1, out);
    }
  }

  const std::vector<Resource>& resources_;
  size_t outside_;
  size_t root_;
  std::vector<MemoryRow> rows_;
  std::vector<std::vector<size_t>> children_;
};

}  // namespace

std::vector<MemoryRow> rows_by_type(const MemoryTally& tally) {
  std::vector<MemoryRow> rows;
  for (size_t range = 0; range < tally.map().ranges().size(); ++range) {
    if (tally.count_in(range) == 0) continue;
    MemoryRow row;
    row.type = tally.map().ranges()[range].type;
    add_range_to(row, tally, range);
    rows.push_back(std::move(row));
  }
  return merge_and_sort(std::move(rows));
}

std::vector<MemoryRow> rows_as_tree(const MemoryTally& tally) {
  return ResourceTree(tally).take_rows();
}

std::vector<MemoryRow> merge_breakdown_rows(std::vector<MemoryRow> rows) {
  rows = merge_and_sort(std::move(rows));
  for (size_t first = 0, end = 0; first < rows.size(); first = end) {
    uint64_t samples = 0;
    for (; end < rows.size() && rows[end].interval_start == rows[first].interval_start; ++end)
      samples += rows[end].count;
    for (size_t i = first; i < end; ++i) rows[i].interval_samples = samples;
  }
  return rows;
}

}  // namespace weave::memory
