#include "record/source_outcome.h"

#include <fmt/core.h>

#include <vector>

#include "base/strings.h"
#include "counters/source_set.h"

namespace weave::record {
namespace {

std::string describe_series(const counters::OpenSource& open, const SourceStatistics& statistics) {
  const catalog::Catalog& catalog = open.source->catalog();
  if (catalog.own_interval_ns != 0) {
    return fmt::format("{} counters sampled by the device at {:g} Hz", statistics.series,
                       1e9 / static_cast<double>(catalog.own_interval_ns));
  }
  return fmt::format("{} counters read {} times at {:g} Hz, {}", statistics.series,
                     statistics.reads, 1e9 / static_cast<double>(open.settings.interval.count()),
                     catalog.per_process ? "for the job" : "host-wide");
}

std::string why_no_series(const counters::OpenSource& open, const SourceStatistics& statistics) {
  if (statistics.reads == 0) return "the recording was paused throughout";
  if (open.settings.devices.empty()) return "no device was found";
  return "no device is named " + join(open.settings.devices, " or ");
}

}  // namespace

SourceOutcome describe_outcome(const counters::OpenSource& open,
                               const SourceStatistics& statistics) {
  if (!open.source) return {.name = open.name, .present = false, .text = open.note};

  std::vector<std::string> clauses;
  if (statistics.series > 0) {
    clauses.push_back(describe_series(open, statistics));
  } else if (statistics.last_error.empty()) {
    clauses.push_back(why_no_series(open, statistics));
  }
  if (2 * statistics.delayed_reads > statistics.reads)
    clauses.emplace_back("less often, as it is slow to read");
  for (const std::string& note : {statistics.last_error, open.source->caveat(), open.note}) {
    if (!note.empty()) clauses.push_back(note);
  }
  return {.name = open.name, .present = statistics.series > 0, .text = join(clauses, "; ")};
}

}  // namespace weave::record
