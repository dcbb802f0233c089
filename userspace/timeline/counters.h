// Turns the ways in which a counter can be recorded into points of numbered series.
#pragma once

#include <set>
#include <unordered_map>

#include "base/spill_sorter.h"
#include "perfdata/sample.h"
#include "timeline/streams.h"

namespace weave::timeline {

class Counters {
 public:
  Counters(Recording& recording, Sink& sink) : recording_(recording), sink_(sink) {}

  // The module's tracepoints, one for each reading and gap; the recorder's; and a program's own.
  Decoder reading_decoder(const perfdata::Tracepoint& format);
  Decoder gap_decoder(const perfdata::Tracepoint& format);
  Decoder source_decoder(const perfdata::Tracepoint& format);
  Decoder user_decoder(const perfdata::Tracepoint& format);

  // Samples of one of the module's PMUs, and their values in a `:S` group.
  void add_pmu_sample(const perfdata::Event& event, const perfdata::Sample& sample);
  void add_group_value(const perfdata::Event& event, uint64_t id, uint64_t value, uint64_t time);

  // PMU samples become series only where no tracepoint told of the same counter: that has each
  // device apart, and the counter must not appear twice.
  void finish(const perfdata::Metadata& meta);

 private:
  struct PmuPoint {
    uint64_t time;
    uint64_t increase;
    uint32_t event;

    bool operator<(const PmuPoint& other) const { return time < other.time; }
  };
  struct ChannelFields;

  uint32_t series_id(std::string_view pmu, std::string_view name, std::string_view instance,
                     bool gauge = false);
  uint32_t channel_series(const ChannelFields& fields, Bytes raw);
  void find_pauses();
  uint32_t pmu_series(const perfdata::Metadata& meta, const perfdata::Event& event);

  Recording& recording_;
  Sink& sink_;
  std::map<uint64_t, bool> recorder_states_;
  std::unordered_map<uint32_t, uint64_t> named_at_;
  std::string key_;
  std::unordered_map<std::string, uint32_t> series_ids_;
  std::set<std::tuple<std::string, uint64_t, uint64_t>, std::less<>> traced_;  // pmu, id, config1
  std::unordered_map<uint64_t, uint64_t> group_values_;
  SpillSorter<PmuPoint> pmu_points_;
};

// Whether a PMU of this name is fed through our module.
bool is_module_pmu(std::string_view name);
bool samples_simulated_pmu(const perfdata::Metadata& meta);

}  // namespace weave::timeline
