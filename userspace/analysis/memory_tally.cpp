#include "analysis/memory_tally.h"

#include <algorithm>
#include <numeric>

namespace weave::analysis {

void MemoryTally::add(const perfdata::SampleRun& run, perfdata::FixedLayout layout) {
  for (size_t i = 0; i < run.count; ++i) {
    // Stores nothing while samples stay in one piece: a store for each would double the time.
    const size_t start = i;
    while (i < run.count && layout.weight(run.body(i)) == 0 &&
           layout.phys_addr(run.body(i)) - first_ <= extent_)
      ++i;
    counts_[piece_] += i - start;
    if (i < run.count) add(layout.phys_addr(run.body(i)), layout.weight(run.body(i)));
  }
}

void MemoryTally::add_weight(uint64_t weight) {
  if (latencies_.empty()) latencies_.resize(counts_.size());
  latencies_[piece_].add(weight);
}

void MemoryTally::add_piece_to(MemoryRow& row, size_t piece) const {
  row.count += counts_[piece];
  if (!latencies_.empty()) row.latency.merge(latencies_[piece]);
}

uint64_t MemoryTally::samples() const {
  return std::accumulate(counts_.begin(), counts_.end(), uint64_t{0});
}

uint64_t MemoryTally::outside_the_map() const {
  uint64_t outside = 0;
  for (size_t piece = 1; piece < counts_.size(); ++piece) {
    if (!map_->pieces()[piece].innermost) outside += counts_[piece];
  }
  return outside;
}

std::vector<MemoryRow> MemoryTally::by_type() const {
  std::map<std::string, MemoryRow> types;
  for (size_t piece = 0; piece < counts_.size(); ++piece) {
    if (counts_[piece] > 0) add_piece_to(types[map_->pieces()[piece].type], piece);
  }
  std::vector<MemoryRow> rows;
  for (auto& [type, row] : types) rows.emplace_back(std::move(row)).type = type;
  std::ranges::stable_sort(rows, std::greater(), &MemoryRow::count);
  return rows;
}

std::vector<MemoryRow> MemoryTally::as_tree() const {
  const std::vector<memory::Resource>& resources = map_->resources();
  using Node = std::optional<size_t>;
  const size_t no_address = resources.size();
  std::map<size_t, MemoryRow> nodes;
  for (size_t piece = 0; piece < counts_.size(); ++piece) {
    if (counts_[piece] == 0) continue;
    Node node = map_->pieces()[piece].innermost;
    if (!node) add_piece_to(nodes[no_address], piece);
    for (; node; node = resources[*node].parent) add_piece_to(nodes[*node], piece);
  }

  std::map<Node, std::vector<size_t>> children;
  for (auto& [index, row] : nodes) {
    const memory::Resource* resource = index == no_address ? nullptr : &resources[index];
    row.type = resource == nullptr ? memory::kNoType
                                   : fmt::format("{:x}-{:x} : {}", resource->start, resource->last,
                                                 resource->label);
    row.depth = resource == nullptr ? 0 : resource->depth;
    children[resource == nullptr ? Node() : resource->parent].push_back(index);
  }

  // Depth first, the largest first.
  std::vector<MemoryRow> rows;
  std::vector<size_t> stack;
  const auto push_children = [&](Node parent) {
    std::vector<size_t>& list = children[parent];
    std::ranges::stable_sort(list, std::greater(),
                             [&](size_t index) { return nodes[index].count; });
    stack.insert(stack.end(), list.rbegin(), list.rend());
  };
  for (push_children(std::nullopt); !stack.empty();) {
    const size_t index = stack.back();
    stack.pop_back();
    rows.push_back(std::move(nodes[index]));
    push_children(index);
  }
  return rows;
}

}  // namespace weave::analysis
