// Loss to a full ring buffer is reported in two ways. The kernel's LOST records count all the
// events that share the ring together, and miss a loss at the very end. Since 6.1, perf also ends
// the file with each event's own count, as a LOST_SAMPLES record that has no time. We use those
// counts, and take from the LOST records only what they leave unexplained.
#include "perfdata/census.h"

#include <algorithm>

#include "perfdata/sample.h"

namespace weave::perfdata {
namespace {

constexpr uint16_t kMiscFilteredByBpf = 1 << 15;

}  // namespace

void Census::add_other(const Record& record, const Metadata& meta) {
  Cursor in(record.body);
  if (record.type == PERF_RECORD_LOST) {
    in.u64();  // id
    ring_lost_ += in.u64();
  } else if (record.type == PERF_RECORD_LOST_SAMPLES && (record.misc & kMiscFilteredByBpf) == 0) {
    const SampleId id = parse_sample_id(record, meta);
    if (id.event == nullptr) return;
    Tally& tally = tally_of(*id.event);
    const bool by_perf = (id.event->attr.read_format & kFormatLost) != 0 && id.time == 0;
    (by_perf ? tally.ring_full : tally.dropped) += in.u64();
  } else if (record.type == PERF_RECORD_THROTTLE) {
    in.u64();  // time
    if (const Event* event = meta.event_of_id(in.u64())) ++tally_of(*event).throttled;
  }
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

}  // namespace weave::perfdata
