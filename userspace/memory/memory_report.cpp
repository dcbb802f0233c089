#include "memory/memory_report.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <utility>

#include "memory/map_source.h"
#include "memory/memory_breakdown.h"
#include "memory/memory_rows.h"
#include "memory/memory_tally.h"
#include "memory/memory_warnings.h"
#include "memory/spe_trace.h"
#include "perfdata/census.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"

namespace weave::memory {
namespace {

using perfdata::Event;
using perfdata::Record;

bool samples_addresses(const Event& event) {
  const bool dummy =
      event.attr.type == PERF_TYPE_SOFTWARE && event.attr.config == PERF_COUNT_SW_DUMMY;
  return (event.attr.sample_type & PERF_SAMPLE_PHYS_ADDR) != 0 && !dummy;
}

bool samples_by_latency(const std::string& event_name) {
  const auto mentions = [&](const char* word) {
    return strcasestr(event_name.c_str(), word) != nullptr;
  };
  return mentions("ldlat") || mentions("load_latency") || mentions("mem-loads");
}

// Reads the recording once. Each sample goes straight into its event's tally, unless the options
// need the breakdown, which keeps the samples and tallies them at the end.
class MemoryAnalysis {
 public:
  MemoryAnalysis(const std::string& path, const MemoryOptions& options)
      : reader_(path),
        options_(options),
        breakdown_(options),
        spe_(reader_, breakdown_.is_needed(),
             [this](const Event& event, const perfdata::Sample& sample, bool in_kernel) {
               if (event.index >= tallies_.size()) prepare();
               has_spe_samples_ = true;
               add_sample(event, sample, in_kernel);
             }) {}

  MemoryReport run() {
    reader_.read_runs([&](const perfdata::SampleRun& run) { add_run(run); },
                      [&](const Record& record) {
                        census_.add_other(record, reader_.meta());
                        spe_.add_other(record);
                        if (breakdown_.is_needed()) breakdown_.add_other(record, reader_.meta());
                      });
    return finish();
  }

 private:
  bool has_addresses(const Event& event) const {
    return &event == spe_.event() ? spe_.has_physical_addresses() : samples_addresses(event);
  }

  // Finds the memory map, and gives each event a tally. This waits for the first sample, because
  // only by then has a pipe named its events and its host.
  void prepare() {
    const auto& events = reader_.meta().events();
    if (!found_map_) {
      if (std::ranges::none_of(events, [&](const Event& event) { return has_addresses(event); })) {
        if (spe_.event() != nullptr) {
          throw Error(
              "{} has no physical addresses. Record with 'perf weave mem record', or give "
              "SPE the term pa_enable=1.",
              reader_.name());
        }
        throw Error(
            "{} has no physical addresses. Record with 'perf weave mem record', or add "
            "--phys-data to 'perf record'.",
            reader_.name());
      }
      found_map_ = find_map(reader_, options_.iomem, report_.warnings);
    }
    while (tallies_.size() < events.size()) {
      layouts_.push_back(perfdata::FixedLayout::of(events[tallies_.size()].attr));
      tallies_.emplace_back(found_map_->map);
    }
  }

  void add_run(const perfdata::SampleRun& run) {
    const size_t index = run.event->index;
    if (index >= tallies_.size()) prepare();
    if (!has_addresses(*run.event)) {
      unplaced_.of_other_events += run.count;
    } else if (const auto& layout = layouts_[index];
               layout && layout->size <= run.first.body.size() && !breakdown_.is_needed()) {
      tallies_[index].add(run, *layout);
    } else {
      reader_.for_each_sample(run, [&](const Record& record, const Event& event) {
        return parse_and_add(record, event);
      });
    }
  }

  bool parse_and_add(const Record& record, const Event& event) {
    if (!parse_sample(record.body, event.attr, sample_)) return false;
    add_sample(event, sample_, perfdata::in_kernel(record));
    return true;
  }

  void add_sample(const Event& event, const perfdata::Sample& sample, bool in_kernel) {
    if (breakdown_.is_needed()) {
      breakdown_.add_sample(event, sample, in_kernel);
    } else {
      tallies_[event.index].add(sample.phys_addr, sample.weight);
    }
  }

  // This is an error, unless another event has something to show.
  void complain_of_empty_trace() {
    const std::string text = fmt::format(
        "SPE's trace in {} has no load or store. Record for longer, or with a smaller -c.",
        reader_.name());
    for (const Event& event : reader_.meta().events()) {
      if (&event != spe_.event() && has_addresses(event)) return report_.warnings.push_back(text);
    }
    throw Error("{}", text);
  }

  MemoryReport finish() {
    prepare();
    spe_.finish();
    if (spe_.has_physical_addresses() && !has_spe_samples_) complain_of_empty_trace();
    const perfdata::Metadata& meta = reader_.meta();
    report_.options = options_;
    report_.map_source = found_map_->source;
    report_.events.resize(tallies_.size());
    if (breakdown_.is_needed()) breakdown_.finish(meta, found_map_->map, tallies_, report_);

    std::vector<MemoryEvent> events;
    for (const Event& event : meta.events()) {
      if (!has_addresses(event)) continue;
      const MemoryTally& tally = tallies_[event.index];
      MemoryEvent& result = events.emplace_back(std::move(report_.events[event.index]));
      result.name = meta.name_of(event);
      result.by_latency =
          &event == spe_.event() ? spe_.has_latency_threshold() : samples_by_latency(result.name);
      result.samples = tally.samples();
      result.types = rows_by_type(tally);
      if (options_.tree) result.tree = rows_as_tree(tally);
      unplaced_.outside_the_map += tally.outside_the_map();
    }
    report_.events = std::move(events);
    census_.explain(reader_, report_.losses, report_.warnings);
    spe_.explain(report_.losses, report_.warnings);
    add_memory_warnings(report_, unplaced_);
    return std::move(report_);
  }

  perfdata::Reader reader_;
  const MemoryOptions& options_;
  MemoryBreakdown breakdown_;
  SpeTrace spe_;
  bool has_spe_samples_ = false;
  perfdata::Census census_;
  std::optional<FoundMap> found_map_;
  // The index into these two is the event's.
  std::vector<MemoryTally> tallies_;
  std::vector<std::optional<perfdata::FixedLayout>> layouts_;
  perfdata::Sample sample_;
  UnplacedSamples unplaced_;
  MemoryReport report_;
};

}  // namespace

MemoryReport make_memory_report(const std::string& path, const MemoryOptions& options) {
  return MemoryAnalysis(path, options).run();
}

}  // namespace weave::memory
