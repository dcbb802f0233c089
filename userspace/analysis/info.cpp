#include "analysis/info.h"

#include <algorithm>
#include <map>

#include "import/import.h"
#include "import/sources.h"
#include "perfdata/group_samples.h"
#include "perfdata/reader.h"
#include "perfdata/sample.h"
#include "perfdata/side_file.h"
#include "timeline/counters.h"
#include "timeline/recording.h"

namespace weave::analysis {
namespace {

Info describe_import(const std::string& path, const timeline::Trace& trace) {
  Info info;
  info.file = path;
  info.form = trace.inputs[0].import_format;
  info.host = trace.inputs[0].host;
  info.losses = trace.losses;
  info.warnings = trace.warnings;
  return info;
}

// Reads all the records, and fills in the number of samples and the duration.
perfdata::Census count_records(perfdata::Reader& reader, Info& info) {
  perfdata::Census census;
  uint64_t first_time = UINT64_MAX;
  uint64_t last_time = 0;
  perfdata::Sample sample;
  perfdata::GroupSamples groups(reader.meta());
  const auto on_sample = [&](const perfdata::Record& record, const perfdata::Event& event) {
    if (!parse_sample(record.body, event.attr, sample)) return false;
    groups.for_each(event, sample, [&](const perfdata::Event& member, uint64_t period) {
      census.add_sample(member, period);
    });
    ++info.samples;
    // The time is 0 if the event does not record it.
    if (sample.time != 0) first_time = std::min(first_time, sample.time);
    last_time = std::max(last_time, sample.time);
    return true;
  };
  const perfdata::Metadata& meta = reader.meta();
  reader.read(on_sample, [&](const perfdata::Record& record) { census.add_other(record, meta); });
  if (first_time <= last_time) info.duration = last_time - first_time;
  return census;
}

std::vector<perfdata::EventCount> count_side_records(const perfdata::SideFile& side) {
  std::map<uint64_t, uint64_t> counts;
  side.for_each_record([&](uint16_t id, const perfdata::Sample& /*record*/) { ++counts[id]; });
  std::vector<perfdata::EventCount> events;
  events.reserve(side.record_formats.size());
  for (const auto& [id, format] : side.record_formats) {
    events.push_back(
        {.name = format.system + ":" + format.name, .samples = counts[id], .period = counts[id]});
  }
  return events;
}

Info describe_recording(const std::string& path, perfdata::OpenPipe* pipe) {
  Info info;
  perfdata::Reader reader(perfdata::locate_recording(path, info.warnings), pipe);
  const perfdata::SideFile side = take_side_file(reader, info.warnings);
  // In a pipe the metadata comes among the records, so it is complete only after this.
  const perfdata::Census census = count_records(reader, info);

  const perfdata::Metadata& meta = reader.meta();
  info.file = reader.name();
  info.form = reader.form();
  info.host = meta.hostname;
  info.kernel = meta.os_release;
  info.arch = meta.arch;
  info.perf_version = meta.perf_version;
  info.command_line = meta.command_line;
  info.simulated = timeline::samples_simulated_pmu(meta);
  info.lost = census.lost();
  info.events = census.events(meta);
  info.side_events = count_side_records(side);
  census.explain(reader, info.losses, info.warnings);
  return info;
}

}  // namespace

Info make_info(const std::string& path) {
  Warnings warnings;
  const std::vector<importers::Source> sources = importers::find_sources({path}, warnings);
  if (sources[0].format == nullptr)
    return describe_recording(path, sources[0].recording_pipe.get());
  return describe_import(path, importers::open_trace(sources, {}, warnings));
}

}  // namespace weave::analysis
