#include "timeline/trace_builder.h"

#include "perfdata/side_paths.h"
#include "timeline/loader.h"
#include "timeline/read_recording.h"

namespace weave::timeline {
namespace {

// The CPU time that one sample of the event stands for, or 0 if the event samples no clock. Cycles
// count as a clock when perf adjusts their period to keep a frequency.
uint64_t sample_ns(const perfdata::Metadata& meta, const perfdata::Event& event) {
  const perf_event_attr& attr = event.attr;
  const bool is_clock = attr.type == PERF_TYPE_SOFTWARE && attr.config <= PERF_COUNT_SW_TASK_CLOCK;
  const bool is_cycles = meta.name_of(event).find("cycles") != std::string::npos;
  if (attr.sample_period == 0 || !(is_clock || (is_cycles && attr.freq))) return 0;
  return attr.freq ? 1'000'000'000 / attr.sample_freq : attr.sample_period;
}

}  // namespace

// An import's samples have their period in ns.
void TraceBuilder::add_events(const std::string& file, const std::function<Recording(Sink&)>& feed,
                              const Worker& worker) {
  Loader loader(file, trace_, storage_, merge_, nullptr, worker);
  const size_t first_event = trace_.events.size();
  loader.finish(feed(loader), file);
  for (TraceEvent& event : std::span(trace_.events).subspan(first_event)) {
    if (event.samples > 0) event.sample_ns = event.period / event.samples;
    if (loader.imported_backtraces() > 0)
      event.backtrace_ns = event.period / loader.imported_backtraces();
  }
}

void TraceBuilder::finish() {
  if (trace_.inputs.size() > 1) merge_.hosts.explain(trace_.warnings);
  std::vector<Interval>& windows = merge_.windows;
  if (windows.size() == trace_.inputs.size()) return;

  std::erase_if(windows, [](const Interval& window) { return window.start > window.end; });
  std::sort(windows.begin(), windows.end());
  uint64_t recorded_until = trace_.extent.start, skipped_ns = 0;
  for (const Interval& window : windows) {
    if (window.start > recorded_until) {
      trace_.between_windows.push_back({recorded_until, window.start});
      skipped_ns += window.start - recorded_until;
    }
    recorded_until = std::max(recorded_until, window.end);
  }
  trace_.warnings.push_back(fmt::format(
      "the {} files are windows of {} {}. The {:.3f} s between the windows are left out.",
      windows.size(), trace_.inputs.size(), trace_.inputs.size() == 1 ? "worker" : "workers",
      static_cast<double>(skipped_ns) / 1e9));
}

void TraceBuilder::add_recording(const std::string& file, const std::string& symfs,
                                 perfdata::OpenPipe* pipe, symbols::Cache* cache) {
  perfdata::Reader reader(perfdata::locate_recording(file, trace_.warnings), pipe);
  const perfdata::SideFile side = take_side_file(reader, trace_.warnings);
  DeferredStacks stacks(reader, trace_);
  Loader loader(file, trace_, storage_, merge_, &stacks);
  Recording recording = read_recording(reader, side, loader);
  recording.lose("stacks", "their definitions were not recorded", stacks.undefined_ids());
  recording.lose("Python frames", "their definitions were not recorded", stacks.undefined_frames());
  stacks.unwind({.side = &side, .symfs = symfs, .cache = cache}, loader.place(), storage_);

  const size_t first_event = trace_.events.size();
  loader.finish(std::move(recording), reader.name());
  const perfdata::Metadata& meta = reader.meta();
  for (size_t i = first_event; i < trace_.events.size(); ++i)
    trace_.events[i].sample_ns = sample_ns(meta, meta.events()[i - first_event]);
}

}  // namespace weave::timeline
