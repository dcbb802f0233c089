#include "analysis/info.h"

#include "timeline/counters.h"
#include "timeline/import.h"

namespace weave::analysis {

namespace {

Info describe_import(const std::string& path) {
  timeline::Sink nothing;
  timeline::Imported imported = timeline::read_import(path, nothing);
  Info info;
  info.file = path;
  info.form = imported.format;
  info.host = imported.host;
  info.losses = imported.recording.losses;
  info.warnings = imported.recording.warnings;
  return info;
}

}  // namespace

Info make_info(const std::string& path) {
  if (timeline::is_import(path)) return describe_import(path);
  Info info;
  perfdata::Reader reader(perfdata::locate_recording(path, info.warnings));
  const perfdata::SideFile side = take_side_file(reader, info.warnings);
  const perfdata::Metadata& meta = reader.meta();
  perfdata::Census census;
  uint64_t first = UINT64_MAX;
  uint64_t last = 0;
  perfdata::Sample sample;
  reader.read(
      [&](const perfdata::Record& record, const perfdata::Event& event) {
        if (!parse_sample(record.body, event.attr, sample)) return false;
        census.add_sample(event, sample.period);
        ++info.samples;
        if (sample.time != 0) first = std::min(first, sample.time);
        last = std::max(last, sample.time);
        return true;
      },
      [&](const perfdata::Record& record) { census.add_other(record, meta); });

  info.file = reader.name();
  info.form = reader.form();
  info.host = meta.hostname;
  info.kernel = meta.os_release;
  info.arch = meta.arch;
  info.perf_version = meta.perf_version;
  info.command_line = meta.command_line;
  info.simulated = timeline::samples_simulated_pmu(meta);
  info.lost = census.lost();
  if (first <= last) info.duration = last - first;
  info.events = census.events(meta);
  std::map<uint64_t, uint64_t> side_counts;
  side.for_each_record([&](uint16_t id, const perfdata::Sample& /*record*/) { ++side_counts[id]; });
  for (const auto& [id, format] : side.record_formats)
    info.side_events.push_back(
        {format.system + ":" + format.name, side_counts[id], side_counts[id]});
  census.explain(reader, info.losses, info.warnings);
  return info;
}

}  // namespace weave::analysis
