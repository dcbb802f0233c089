// A full ring is told twice. The kernel's LOST records count all events that share the ring, and
// miss a loss at the very end. Since 6.1, perf also closes with each event's own count, as a
// LOST_SAMPLES record without a time. We go by those, and by LOST for whatever they leave.
#include "perfdata/census.h"

#include "perfdata/sample.h"

namespace weave::perfdata {
namespace {

constexpr uint16_t kMiscFilteredByBpf = 1 << 15;
constexpr const char* kRingFull = "perf's ring buffer was full";

}  // namespace

void Census::add_other(const Record& record, const Metadata& meta) {
  Cursor in(record.body);
  if (record.type == PERF_RECORD_LOST) {
    in.u64();
    ring_lost_ += in.u64();
  } else if (record.type == PERF_RECORD_LOST_SAMPLES && (record.misc & kMiscFilteredByBpf) == 0) {
    const SampleId id = parse_sample_id(record, meta);
    if (id.event == nullptr) return;
    Tally& tally = tally_of(*id.event);
    const bool by_perf = (id.event->attr.read_format & kFormatLost) != 0 && id.time == 0;
    (by_perf ? tally.ring_full : tally.dropped) += in.u64();
  } else if (record.type == PERF_RECORD_THROTTLE) {
    in.u64();
    if (const Event* event = meta.event_of_id(in.u64())) ++tally_of(*event).throttled;
  }
}

std::vector<EventCount> Census::events(const Metadata& meta) const {
  std::vector<EventCount> counts;
  for (const Event& event : meta.events()) {
    const Tally tally = tally_at(event.index);
    counts.push_back({meta.name_of(event), tally.samples, tally.period});
  }
  return counts;
}

uint64_t Census::unattributed() const {
  uint64_t left = ring_lost_;
  for (const Tally& tally : tallies_) left -= std::min(left, tally.ring_full);
  return left;
}

uint64_t Census::lost() const {
  uint64_t total = unattributed();
  for (const Tally& tally : tallies_) total += tally.ring_full + tally.dropped;
  return total;
}

void Census::explain_thinning(const Metadata& meta, std::vector<Loss>& losses,
                              Warnings& warnings) const {
  uint64_t frequency = 0;
  uint64_t period = 0;
  for (const Event& event : meta.events()) {
    const perf_event_attr& attr = event.attr;
    if (attr.type != PERF_TYPE_TRACEPOINT) continue;
    // With PERIOD in its samples, a tracepoint ignores a fixed period.
    const bool by_period = attr.sample_period > 1 && (attr.sample_type & PERF_SAMPLE_PERIOD) == 0;
    if (!attr.freq && !by_period) continue;
    (attr.freq ? frequency : period) = attr.sample_period;

    const Tally tally = tally_at(event.index);
    if (tally.period > tally.samples) {
      losses.push_back(
          {meta.name_of(event),
           attr.freq ? "thinned by -F (count estimated)" : "thinned by a period (count estimated)",
           tally.period - tally.samples});
    }
  }
  if (frequency != 0) {
    warnings.push_back(fmt::format(
        "tracepoints were recorded in frequency mode, which a global -F {0} causes. The kernel "
        "then "
        "keeps only some of them, so their counts and totals are too low. Leave out -F, and give "
        "the rate to the one event that needs it: -e cpu-clock/freq={0}/",
        frequency));
  }
  if (period != 0) {
    warnings.push_back(fmt::format(
        "only one in {} tracepoint events was recorded, so their counts and totals are too low. "
        "Leave out --no-period and any period= on tracepoints.",
        period));
  }
}

void Census::explain(const Reader& reader, std::vector<Loss>& losses, Warnings& warnings) const {
  const Metadata& meta = reader.meta();
  const auto add = [&](std::string stream, const char* cause, uint64_t count) {
    if (count > 0) losses.push_back({std::move(stream), cause, count});
  };
  uint64_t ring_full = unattributed();
  uint64_t throttled = 0;
  for (const Event& event : meta.events()) {
    const Tally tally = tally_at(event.index);
    add(meta.name_of(event), kRingFull, tally.ring_full);
    add(meta.name_of(event), "dropped by the hardware", tally.dropped);
    add(meta.name_of(event), "throttled (count of pauses)", tally.throttled);
    ring_full += tally.ring_full;
    throttled += tally.throttled;
  }
  add("any event", kRingFull, unattributed());
  add("any event", "malformed samples", reader.malformed_samples());
  add("the file", "cut off or damaged; the rest is unknown", reader.cut_off() ? 1 : 0);

  for (std::string& warning : reader.warnings()) warnings.push_back(std::move(warning));
  if (ring_full > 0) {
    warnings.push_back(
        fmt::format("{} records were lost because {}. Record with a larger one, such as -m 16M.",
                    ring_full, kRingFull));
  }
  if (throttled > 0) {
    warnings.push_back(fmt::format(
        "the kernel throttled sampling {} times, so summed periods are too low. Use a larger "
        "period or a lower frequency.",
        throttled));
  }
  explain_thinning(meta, losses, warnings);
}

}  // namespace weave::perfdata
