#include "memory/memory_breakdown.h"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

#include "memory/memory_rows.h"
#include "symbols/demangle.h"
#include "symbols/machine.h"

namespace weave::memory {
namespace {

// The samples that count towards one row. Comparing strings for each sample would be slow, so this
// compares their addresses, and groups whose strings prove equal are merged at the end.
struct Group {
  uint32_t event;
  uint64_t interval_start;
  const std::string* type;
  const std::string* comm = nullptr;
  const std::string* file = nullptr;
  const std::string* function = nullptr;
  uint32_t pid = 0;
  std::optional<uint64_t> node = {};

  auto operator<=>(const Group&) const = default;
};

std::string text_of(MemoryKey key, const Group& group) {
  switch (key) {
    case MemoryKey::kComm:
      return group.comm != nullptr ? *group.comm : "";
    case MemoryKey::kPid:
      return std::to_string(static_cast<int32_t>(group.pid));
    case MemoryKey::kDso:
      return group.file->substr(group.file->rfind('/') + 1);
    case MemoryKey::kSymbol:
      return group.function != nullptr ? symbols::demangle(*group.function) : "";
    default:
      return group.node ? std::to_string(*group.node) : "";
  }
}

}  // namespace

// Counts accesses, which must come in time order, by their interval, type of memory and keys.
class MemoryBreakdown::Grouper {
 public:
  Grouper(const MemoryOptions& options, const perfdata::Metadata& meta, const MemoryMap& map,
          std::vector<perfdata::TaskChange> changes, uint64_t start)
      : options_(options),
        meta_(meta),
        map_(map),
        machine_(meta, std::move(changes)),
        start_(start) {
    for (const MemoryKey key : options.keys) wanted_keys_ |= bit_of(key);
  }

  void add(const Access& access) {
    machine_.advance_to(access.time);
    MemoryRow& row = groups_[group_of(access)];
    ++row.count;
    if (access.weight != 0) row.latency.add(access.weight);
  }

  void finish(MemoryReport& report) {
    for (auto& [group, row] : groups_) {
      row.interval_start = group.interval_start;
      row.type = *group.type;
      for (const MemoryKey key : options_.keys) row.keys.push_back(text_of(key, group));
      report.events[group.event].breakdown.push_back(std::move(row));
    }
    for (MemoryEvent& event : report.events)
      event.breakdown = merge_breakdown_rows(std::move(event.breakdown));

    if (wants(MemoryKey::kSymbol)) machine_.explain(report.warnings);
    if (wants(MemoryKey::kNode) && meta_.node_ranges.empty()) {
      report.warnings.emplace_back(
          "NUMA nodes are unknown: perf saved no memory topology in this recording");
    }
  }

 private:
  static unsigned bit_of(MemoryKey key) { return 1U << static_cast<unsigned>(key); }
  bool wants(MemoryKey key) const { return (wanted_keys_ & bit_of(key)) != 0; }

  uint64_t interval_start_of(uint64_t time) const {
    return options_.interval == 0 ? start_ : time - (time - start_) % options_.interval;
  }

  Group group_of(const Access& access) {
    Group group = {.event = access.event,
                   .interval_start = interval_start_of(access.time),
                   .type = &map_.type_of(access.address)};
    if (wants(MemoryKey::kComm)) group.comm = machine_.comm_of(access.tid);
    if (wants(MemoryKey::kPid)) group.pid = access.pid;
    if (wants(MemoryKey::kDso) || wants(MemoryKey::kSymbol)) {
      const symbols::Location code = machine_.locate(access.pid, access.ip, access.in_kernel);
      group.file = code.file;
      group.function = code.function;
    }
    if (wants(MemoryKey::kNode) && access.address != 0) group.node = meta_.node_of(access.address);
    return group;
  }

  const MemoryOptions& options_;
  const perfdata::Metadata& meta_;
  const MemoryMap& map_;
  symbols::Machine machine_;
  uint64_t start_;
  unsigned wanted_keys_ = 0;
  std::map<Group, MemoryRow> groups_;
};

MemoryBreakdown::MemoryBreakdown(const MemoryOptions& options) : options_(options) {}
MemoryBreakdown::~MemoryBreakdown() = default;

void MemoryBreakdown::add_sample(const perfdata::Event& event, const perfdata::Sample& sample,
                                 bool in_kernel) {
  if ((event.attr.sample_type & PERF_SAMPLE_TIME) == 0 && sample.time == 0 &&
      (options_.interval != 0 || !options_.window.is_all())) {
    throw Error(
        "--time and --interval need timestamps, which this recording lacks. Record with -T.");
  }
  sample_times_.first = std::min(sample_times_.first, sample.time);
  sample_times_.last = std::max(sample_times_.last, sample.time);
  accesses_.add({.time = sample.time,
                 .address = sample.phys_addr,
                 .weight = sample.weight,
                 .ip = sample.ip,
                 .pid = sample.pid,
                 .tid = sample.tid,
                 .event = static_cast<uint32_t>(event.index),
                 .in_kernel = in_kernel});
}

void MemoryBreakdown::add_other(const perfdata::Record& record, const perfdata::Metadata& meta) {
  if (auto change = parse_task_change(record, meta)) changes_.push_back(std::move(*change));
}

void MemoryBreakdown::finish(const perfdata::Metadata& meta, const MemoryMap& map,
                             std::vector<MemoryTally>& tallies, MemoryReport& report) {
  const TimeWindow::Bounds window = options_.window.within(sample_times_);
  report.start = std::max(window.first, sample_times_.first);

  const bool wants_rows = !options_.keys.empty() || options_.interval != 0;
  Grouper grouper(options_, meta, map, std::move(changes_), report.start);
  bool any_in_window = false;
  accesses_.drain([&](const Access& access) {
    if (access.time < window.first || access.time > window.last) return;
    any_in_window = true;
    tallies[access.event].add(access.address, access.weight);
    if (wants_rows) grouper.add(access);
  });
  grouper.finish(report);

  if (!any_in_window && sample_times_.first <= sample_times_.last) {
    report.warnings.push_back(
        fmt::format("no sample falls in --time; they run from {:.6f} to {:.6f}. For seconds from "
                    "the first sample, write +START,+END.",
                    static_cast<double>(sample_times_.first) / 1e9,
                    static_cast<double>(sample_times_.last) / 1e9));
  }
}

}  // namespace weave::memory
