#include "analysis/memory_breakdown.h"

#include <algorithm>

#include "symbols/demangle.h"
#include "symbols/machine.h"

namespace weave::analysis {
namespace {

// What tells rows apart while counting. Pointers stand for names; equal names are merged after.
struct Group {
  uint32_t event;
  uint64_t interval_start;
  const std::string* type;
  const std::string* comm = nullptr;
  symbols::Location code{};
  uint32_t pid = 0;
  std::optional<uint64_t> node;

  auto operator<=>(const Group&) const = default;
};

std::string text_of(MemoryKey key, const Group& group) {
  switch (key) {
    case MemoryKey::kComm:
      return group.comm != nullptr ? *group.comm : "";
    case MemoryKey::kPid:
      return std::to_string(static_cast<int32_t>(group.pid));
    case MemoryKey::kDso:
      return group.code.file->substr(group.code.file->rfind('/') + 1);
    case MemoryKey::kSymbol:
      return group.code.function != nullptr ? symbols::demangle(*group.code.function) : "";
    default:
      return group.node ? std::to_string(*group.node) : "";
  }
}

void add_rows(const std::map<Group, MemoryRow>& groups, const MemoryOptions& options,
              std::vector<MemoryEvent>& events) {
  std::map<std::tuple<uint32_t, uint64_t, std::string, std::vector<std::string>>, MemoryRow> merged;
  std::map<std::pair<uint32_t, uint64_t>, uint64_t> interval_samples;
  for (const auto& [group, counted] : groups) {
    std::vector<std::string> keys;
    for (const MemoryKey key : options.keys) keys.push_back(text_of(key, group));
    MemoryRow& row = merged[{group.event, group.interval_start, *group.type, std::move(keys)}];
    row.count += counted.count;
    row.latency.merge(counted.latency);
    interval_samples[{group.event, group.interval_start}] += counted.count;
  }
  for (auto& [key, row] : merged) {
    uint32_t event = 0;
    std::tie(event, row.interval_start, row.type, row.keys) = key;
    row.interval_samples = interval_samples[{event, row.interval_start}];
    events[event].breakdown.push_back(std::move(row));
  }
  for (MemoryEvent& event : events) {
    std::ranges::stable_sort(event.breakdown, {}, [](const MemoryRow& row) {
      return std::pair(row.interval_start, ~row.count);
    });
  }
}

}  // namespace

void MemoryBreakdown::add(const perfdata::Record& record, const perfdata::Event& event,
                          const perfdata::Sample& sample) {
  if ((event.attr.sample_type & PERF_SAMPLE_TIME) == 0 &&
      (options_.interval != 0 || !options_.window.is_all())) {
    throw Error(
        "--time and --interval need timestamps, which this recording lacks. Record with -T.");
  }
  span_ = {std::min(span_.first, sample.time), std::max(span_.last, sample.time)};
  accesses_.add({sample.time, sample.phys_addr, sample.weight, sample.ip, sample.pid, sample.tid,
                 static_cast<uint32_t>(event.index), perfdata::in_kernel(record)});
}

void MemoryBreakdown::finish(const perfdata::Metadata& meta, const memory::MemoryMap& map,
                             std::vector<MemoryTally>& tallies, MemoryReport& report) {
  const auto wants = [&](MemoryKey key) { return std::ranges::count(options_.keys, key) > 0; };
  const bool wants_code = wants(MemoryKey::kDso) || wants(MemoryKey::kSymbol);
  const bool wants_rows = !options_.keys.empty() || options_.interval != 0;
  const TimeWindow::Span window = options_.window.within(span_);
  report.start = std::max(window.first, span_.first);

  symbols::Machine machine(meta, std::move(changes_));
  std::map<Group, MemoryRow> groups;
  uint64_t inside = 0;
  accesses_.drain([&](const Access& access) {
    if (access.time < window.first || access.time > window.last) return;
    ++inside;
    tallies[access.event].add(access.address, access.weight);
    if (!wants_rows) return;

    machine.advance_to(access.time);
    const uint64_t into_interval = options_.interval == 0
                                       ? access.time - report.start
                                       : (access.time - report.start) % options_.interval;
    Group group = {.event = access.event,
                   .interval_start = access.time - into_interval,
                   .type = &map.type_of(access.address),
                   .node = {}};
    if (wants(MemoryKey::kComm)) group.comm = machine.comm_of(access.tid);
    if (wants(MemoryKey::kPid)) group.pid = access.pid;
    if (wants_code) group.code = machine.locate(access.pid, access.ip, access.in_kernel);
    if (wants(MemoryKey::kNode) && access.address != 0) group.node = meta.node_of(access.address);
    MemoryRow& row = groups[group];
    ++row.count;
    if (access.weight != 0) row.latency.add(access.weight);
  });
  add_rows(groups, options_, report.events);

  if (wants(MemoryKey::kSymbol)) machine.explain(report.warnings);
  if (wants(MemoryKey::kNode) && meta.node_ranges.empty()) {
    report.warnings.emplace_back(
        "NUMA nodes are unknown: perf saved no memory topology in this recording");
  }
  if (inside == 0 && span_.first <= span_.last) {
    report.warnings.push_back(
        fmt::format("no sample falls in --time; they run from {:.6f} to {:.6f}. For seconds from "
                    "the first sample, write +START,+END.",
                    static_cast<double>(span_.first) / 1e9, static_cast<double>(span_.last) / 1e9));
  }
}

}  // namespace weave::analysis
