#include "analysis/memory.h"

#include <algorithm>

#include "analysis/memory_breakdown.h"
#include "memory/map_source.h"

namespace weave::analysis {
namespace {

using perfdata::Event;
using perfdata::Record;

bool has_addresses(const Event& event) {
  const bool dummy =
      event.attr.type == PERF_TYPE_SOFTWARE && event.attr.config == PERF_COUNT_SW_DUMMY;
  return (event.attr.sample_type & PERF_SAMPLE_PHYS_ADDR) != 0 && !dummy;
}

bool samples_by_latency(std::string name) {
  std::ranges::transform(name, name.begin(),
                         [](unsigned char c) { return static_cast<char>(tolower(c)); });
  return std::ranges::any_of(
      std::initializer_list<const char*>{"ldlat", "load_latency", "mem-loads"},
      [&](const char* word) { return name.find(word) != std::string::npos; });
}

class MemoryAnalysis {
 public:
  MemoryAnalysis(const std::string& path, const MemoryOptions& options)
      : reader_(path), options_(options), breakdown_(options) {}

  MemoryReport run() {
    const bool in_detail = breakdown_.is_needed();
    reader_.read_runs([&](const perfdata::SampleRun& run) { take(run); },
                      [&](const Record& record) {
                        census_.add_other(record, reader_.meta());
                        if (!in_detail) return;
                        if (auto change = parse_task_change(record, reader_.meta()))
                          breakdown_.add(std::move(*change));
                      });
    return finish();
  }

 private:
  // Not before the first sample: by then even a pipe has named its events and its host.
  void prepare() {
    const auto& events = reader_.meta().events();
    if (!found_) {
      if (std::ranges::none_of(events, has_addresses)) {
        throw Error(
            "{} has no physical addresses. Record with 'perf script record mem-phys-addr', or add "
            "--phys-data to 'perf record'.",
            reader_.name());
      }
      found_ = memory::find_map(reader_, options_.iomem, report_.warnings);
    }
    while (tallies_.size() < events.size()) {
      layouts_.push_back(perfdata::FixedLayout::of(events[tallies_.size()].attr));
      tallies_.emplace_back(found_->map);
    }
  }

  void take(const perfdata::SampleRun& run) {
    const size_t index = run.event->index;
    if (index >= tallies_.size()) prepare();
    if (!has_addresses(*run.event)) {
      without_address_ += run.count;
    } else if (const auto& layout = layouts_[index];
               layout && layout->size <= run.first.body.size() && !breakdown_.is_needed()) {
      tallies_[index].add(run, *layout);
    } else {
      reader_.for_each_sample(
          run, [&](const Record& record, const Event& event) { return take(record, event); });
    }
  }

  bool take(const Record& record, const Event& event) {
    if (!parse_sample(record.body, event.attr, sample_)) return false;
    if (breakdown_.is_needed()) {
      breakdown_.add(record, event, sample_);
    } else {
      tallies_[event.index].add(sample_.phys_addr, sample_.weight);
    }
    return true;
  }

  MemoryReport finish() {
    prepare();
    const perfdata::Metadata& meta = reader_.meta();
    report_.options = options_;
    report_.map_source = found_->source;
    report_.events.resize(tallies_.size());
    if (breakdown_.is_needed()) breakdown_.finish(meta, found_->map, tallies_, report_);

    uint64_t outside = 0;
    std::vector<MemoryEvent> events;
    for (const Event& event : meta.events()) {
      if (!has_addresses(event)) continue;
      const MemoryTally& tally = tallies_[event.index];
      MemoryEvent& result = events.emplace_back(std::move(report_.events[event.index]));
      result.name = meta.name_of(event);
      result.by_latency = samples_by_latency(result.name);
      result.samples = tally.samples();
      result.types = tally.by_type();
      if (options_.tree) result.tree = tally.as_tree();
      outside += tally.outside_the_map();
    }
    report_.events = std::move(events);
    census_.explain(reader_, report_.losses, report_.warnings);
    warn(outside);
    return std::move(report_);
  }

  void warn(uint64_t outside) {
    Warnings& warnings = report_.warnings;
    if (outside > 0) {
      warnings.push_back(
          fmt::format("{} samples have an address outside the map in {}, and count as N/A. Is it "
                      "the recorded machine's?",
                      outside, report_.map_source));
    }
    if (without_address_ > 0) {
      warnings.push_back(
          fmt::format("{} samples are of events without physical addresses, and are left out",
                      without_address_));
    }
    const auto any = [&](bool by_latency) {
      return std::ranges::any_of(report_.events, [&](const MemoryEvent& e) {
        return e.samples > 0 && e.by_latency == by_latency;
      });
    };
    if (any(true) && any(false)) {
      warnings.emplace_back(
          "this file mixes load-latency sampling, which picks only slow loads, with plain "
          "sampling. "
          "Their tables describe different populations: do not add or compare them.");
    }
    for (const MemoryEvent& event : report_.events) {
      if (outside == 0 && event.types.size() == 1 && event.types[0].type == memory::kNoType) {
        warnings.push_back(
            fmt::format("no sample of {} has a physical address. Use a precise load or store "
                        "event, or minor-faults.",
                        event.name));
      }
    }
  }

  perfdata::Reader reader_;
  const MemoryOptions& options_;
  MemoryBreakdown breakdown_;
  perfdata::Census census_;
  std::optional<memory::FoundMap> found_;
  std::vector<MemoryTally> tallies_;
  std::vector<std::optional<perfdata::FixedLayout>> layouts_;
  perfdata::Sample sample_;
  uint64_t without_address_ = 0;
  MemoryReport report_;
};

}  // namespace

MemoryReport make_memory_report(const std::string& path, const MemoryOptions& options) {
  return MemoryAnalysis(path, options).run();
}

}  // namespace weave::analysis
