#include "flight/snapshot.h"

#include <algorithm>
#include <set>

namespace weave::flight {
namespace {

using Write = std::function<void(std::string_view)>;

// The launches and the series that the window's records belong to.
struct References {
  std::vector<Snapshot::Id> launches, series;
};

bool has(const std::vector<Snapshot::Id>& sorted, const ParsedRecord& record) {
  return std::binary_search(sorted.begin(), sorted.end(), Snapshot::Id(record.pid, record.id));
}

// The oldest blocks reach back before the start, and any block may have a record that came late.
References move_older_records_to_past(Snapshot& snapshot) {
  References references = {.launches = snapshot.unfinished_launches, .series = {}};
  for (const std::shared_ptr<const Block>& block : snapshot.blocks) {
    block->for_each([&](std::string_view bytes) {
      const ParsedRecord record = snapshot.parser->parse(bytes, snapshot.perf_clock_offset);
      if (record.end < snapshot.start) return snapshot.past.add(record);
      if (record.role == Role::kWork) references.launches.emplace_back(record.pid, record.id);
      if (record.role == Role::kReading) references.series.emplace_back(record.pid, record.id);
    });
  }
  snapshot.past.for_each([&](const KeptRecord& kept) {
    const ParsedRecord record = snapshot.parser->parse(kept.bytes, snapshot.perf_clock_offset);
    if (record.role == Role::kWork) references.launches.emplace_back(record.pid, record.id);
  });
  std::sort(references.launches.begin(), references.launches.end());
  std::sort(references.series.begin(), references.series.end());
  return references;
}

// Every series that is still read gets a record for each dump, so one without any has ended.
void write_past(const Snapshot& snapshot, const References& references, const Write& write) {
  snapshot.past.for_each([&](const KeptRecord& kept) {
    const ParsedRecord record = snapshot.parser->parse(kept.bytes, snapshot.perf_clock_offset);
    if (record.role == Role::kCall && !has(references.launches, record)) return;
    if (record.role == Role::kReading && !has(references.series, record)) return;
    std::string bytes = kept.bytes;
    if (record.role == Role::kReading) snapshot.parser->make_baseline(bytes);
    snapshot.parser->move_to(bytes, snapshot.start);
    write(bytes);
  });
}

// A report takes one of perf's samples for a repeat if it is older than the one before it.
void write_definitions(Snapshot& snapshot, const Write& write) {
  std::stable_sort(snapshot.definitions.begin(), snapshot.definitions.end(),
                   [](const auto& a, const auto& b) { return a->time < b->time; });
  for (const Definitions::Shared& definition : snapshot.definitions) {
    std::string bytes = definition->bytes;
    if (definition->time < snapshot.start) snapshot.parser->move_to(bytes, snapshot.start);
    write(bytes);
  }
}

}  // namespace

void Snapshot::write_records(const Write& write) {
  for (const std::string& record : setup) write(record);
  write_past(*this, move_older_records_to_past(*this), write);
  write_definitions(*this, write);

  // A counter's value at the end is known only from its next reading.
  std::set<Id> closed_series;
  for (std::shared_ptr<const Block>& block : blocks) {
    std::exchange(block, nullptr)->for_each([&](std::string_view bytes) {
      const ParsedRecord record = parser->parse(bytes, perf_clock_offset);
      if (record.end < start) return;
      if (record.start <= end ||
          (record.role == Role::kReading && closed_series.emplace(record.pid, record.id).second))
        write(bytes);
    });
  }
}

}  // namespace weave::flight
