// Turns counter records into points of numbered series. A counter can be recorded in four ways: by
// the module's tracepoints, by samples of one of the module's PMUs, by one of the recorder's
// sources, or by the program itself through weave.h.
#pragma once

#include <map>
#include <set>
#include <string>

#include "base/flat_map.h"
#include "base/interner.h"
#include "timeline/decoder.h"
#include "timeline/events.h"
#include "timeline/module_pmus.h"
#include "timeline/spill_list.h"

namespace weave::timeline {

class CounterDecoders {
 public:
  CounterDecoders(Recording& recording, Sink& sink);
  ~CounterDecoders();

  Decoder module_reading(const perfdata::Tracepoint& format);
  Decoder module_gap(const perfdata::Tracepoint& format);
  Decoder source_reading(const perfdata::Tracepoint& format);
  Decoder user_counter(const perfdata::Tracepoint& format);

  // Adds a sample of one of the module's PMUs. Its period is the counter's increase.
  void add_pmu_sample(const perfdata::Event& event, const perfdata::Sample& sample);
  // Adds the running total that such a counter had when the leader of its `:S` group was sampled.
  void add_group_value(const perfdata::Event& event, uint64_t id, uint64_t total, uint64_t time);

  // Call this once the whole file has been read and the recording's clock is settled.
  void finish(const perfdata::Metadata& meta);

 private:
  struct PmuIncrease {
    uint64_t perf_time;
    uint64_t increase;
    uint32_t event;
  };
  struct ChannelFields;
  struct SourceFields;

  uint32_t series_id(std::string_view pmu, std::string_view name, std::string_view instance,
                     bool gauge = false);
  uint32_t channel_series(const ChannelFields& fields, Bytes raw);
  uint32_t source_series(const SourceFields& fields, Bytes raw);
  uint32_t pmu_series(const perfdata::Metadata& meta, const perfdata::Event& event);
  void count_gap(uint32_t series, std::string_view cause);
  void add_source_reading(const SourceFields& fields, Bytes raw);
  void add_pmu_increase(const perfdata::Event& event, uint64_t perf_time, uint64_t increase);
  void add_pauses();
  void add_pmu_points(const perfdata::Metadata& meta);

  Recording& recording_;
  Sink& sink_;
  Interner series_ids_;
  std::string series_key_;                 // It is reused, so that a look-up allocates nothing.
  std::map<uint64_t, bool> is_recording_;  // What the recorder said of itself, by time.
  FlatMap<uint64_t> named_at_;             // By series, the time of the reading that named it.
  std::set<std::string> traced_counters_;  // Those that the module's tracepoints reported.
  FlatMap<uint64_t> group_totals_;         // The latest total, by perf's id of the counter.
  FlatMap<uint64_t> first_pmu_times_;      // The time of its earliest increase, by event.
  SpillList<PmuIncrease> pmu_increases_;
};

}  // namespace weave::timeline
