#include "record/change_filter.h"

#include <fmt/core.h>

#include <utility>

#include "catalog/catalog.h"
#include "counters/source_set.h"
#include "emit/adapter_api.h"

namespace weave::record {

ChangeFilter::ChangeFilter(const counters::OpenSource& source) : source_(source) {}
ChangeFilter::~ChangeFilter() = default;

void ChangeFilter::add_record(Series& series, uint64_t time, uint32_t flags, Records& out) const {
  const catalog::Catalog& catalog = source_.source->catalog();
  const catalog::Counter& counter = *catalog.find(series.counter_id);
  series.recorded_at = time;
  weave_source_record& record = out.emplace_back();
  record.ts = time;
  record.since = series.read_at;
  record.value = series.value;
  record.device = series.device;
  record.exponent = int{counter.exponent};
  record.flags = flags | (counter.kind == catalog::Kind::kGauge ? WEAVE_SAMPLE_GAUGE : 0) |
                 (catalog.simulated ? WEAVE_SAMPLE_SIMULATED : 0) |
                 (catalog.per_process ? WEAVE_SAMPLE_PROCESS : 0);
  set_text(record.source, catalog.pmu.c_str());
  set_text(record.name, counter.name.c_str());
  set_text(record.unit, counter.unit.c_str());
  const auto alias = source_.aliases.find(series.device);
  set_text(record.instance, alias == source_.aliases.end()
                                ? series.instance.c_str()
                                : fmt::format("{} ({})", series.instance, alias->second).c_str());
}

void ChangeFilter::take_one(const sources::Reading& reading, Records& out) {
  const catalog::Catalog& catalog = source_.source->catalog();
  const std::string_view instance =
      catalog.devices.empty() ? reading.instance : catalog.devices[reading.of.device];
  const auto [entry, is_new] =
      series_.try_emplace(uint64_t{reading.of.device} << 32 | reading.of.id);
  Series& series = entry->second;
  if (std::exchange(series.last_round, round_) != round_) ++series_in_round_;

  // The user selects devices by name, so one that is renamed may become wanted. It then stays so.
  const bool is_renamed = series.instance != instance;
  if (is_new || is_renamed) {
    series.device = reading.of.device;
    series.counter_id = reading.of.id;
    series.instance = instance;
    if (!series.is_wanted && source_.wants(*catalog.find(reading.of.id), instance)) {
      series.is_wanted = true;
      ++series_count_;
    }
  }
  if (!series.is_wanted) return;

  if (!reading.value) {
    if (!series.is_failing) add_record(series, reading.time, WEAVE_SAMPLE_FAILED, out);
    series.is_failing = true;
    series.has_baseline = false;
    return;
  }
  if (!series.has_baseline || *reading.value != series.value || is_renamed) {
    uint32_t flags = 0;
    if (!series.has_baseline) {
      flags = WEAVE_SAMPLE_BASELINE;
    } else if (*reading.value < series.value &&
               catalog.find(reading.of.id)->kind == catalog::Kind::kCounter) {
      // A running total that falls has been reset, so it is counted afresh from here.
      flags = WEAVE_SAMPLE_BASELINE | WEAVE_SAMPLE_RESET;
    }
    series.value = *reading.value;
    add_record(series, reading.time, flags, out);
  }
  series.read_at = reading.time;
  series.has_baseline = true;
  series.is_failing = false;
}

// The record tells a report how long the value held.
void ChangeFilter::catch_up(Series& series, Records& out) const {
  if (series.has_baseline && series.read_at > series.recorded_at)
    add_record(series, series.read_at, /*flags=*/0, out);
}

void ChangeFilter::catch_up(Records& out) {
  for (auto& [key, series] : series_) catch_up(series, out);
}

// Forgets the series that this round did not see.
void ChangeFilter::end_missing_series(Records& out) {
  for (auto entry = series_.begin(); entry != series_.end();) {
    Series& series = entry->second;
    if (series.last_round == round_) {
      ++entry;
      continue;
    }
    catch_up(series, out);
    entry = series_.erase(entry);
  }
}

void ChangeFilter::take(std::span<const sources::Reading> readings, Records& out) {
  const catalog::Catalog& catalog = source_.source->catalog();
  ++round_;
  series_in_round_ = 0;
  for (const sources::Reading& reading : readings) {
    if (reading.time >= start_time_) {
      take_one(reading, out);
    } else if (catalog.per_process && start_time_ != kStopped) {
      // A new process gets a reading of zero at its birth, but /proc rounds that time down to a
      // clock tick, which may fall before our start. Without the zero, all that the process did
      // before its next reading would be lost, so the reading is moved to our start.
      sources::Reading birth = reading;
      birth.time = start_time_;
      take_one(birth, out);
    }
  }
  // A source with fixed devices may buffer its readings, so there a missing series has not ended.
  if (series_in_round_ < series_.size() && catalog.devices.empty()) end_missing_series(out);
}

void ChangeFilter::fail(uint64_t time, Records& out) {
  for (auto& [key, series] : series_) {
    if (!series.has_baseline) continue;
    add_record(series, time, WEAVE_SAMPLE_FAILED, out);
    series.is_failing = true;
    series.has_baseline = false;
  }
}

void ChangeFilter::restart(uint64_t time, Records& out) {
  ++round_;  // No series has appeared in this round, so all of them end.
  end_missing_series(out);
  start_time_ = time;
}

}  // namespace weave::record
