#include "cli/record_summary.h"

#include <filesystem>

#include "base/text.h"
#include "export/table.h"
#include "session/diagnose.h"
#include "timeline/recording.h"

namespace weave::cli {
namespace {

using session::PerfAccess;

struct Tally final : timeline::Sink {
  void operation(const timeline::Operation& operation) override {
    ++(operation.kind == timeline::OperationKind::kKernel ? kernels : copies);
  }
  void api_call(const timeline::ApiCall& /*call*/) override { ++calls; }
  void range(const timeline::Range& /*range*/) override { ++own; }
  void mark(const timeline::Range& /*mark*/) override { ++own; }
  void counter_point(const timeline::CounterPoint& point) override {
    if (point.series >= points.size()) points.resize(point.series + 1);
    ++points[point.series];
  }
  void thread_event(const timeline::ThreadEvent& event) override {
    if (event.kind == timeline::ThreadEvent::Kind::kSample) ++samples;
  }

  uint64_t kernels = 0, copies = 0, calls = 0, own = 0, samples = 0;
  std::vector<uint64_t> points;
};

void line(std::string_view stream, std::string_view text) {
  fputs(fmt::format("  {:<13}{}\n", stream, printable(text)).c_str(), stderr);
}

std::string why_no_gpu_work(const session::RecordJob& job, const session::Recorded& recorded) {
  if (!job.settings.gpu_tracing) return "turned off";
  if (recorded.adapter_seen)
    return "an adapter was loaded, but the job did none while it was recorded";
  if (job.command.empty() || !job.pids.empty())
    return "no process with an adapter did any; see 'perf weave run'";
  return "no adapter checked in. Most likely " + session::why_no_adapter(job.command[0]);
}

void print_streams(const session::RecordJob& job, const session::Recorded& recorded) {
  Tally tally;
  timeline::Recording recording = timeline::read_any(recorded.path, tally);
  uint64_t switches = 0;
  for (const perfdata::EventCount& event : recording.events) {
    if (event.name.starts_with("sched:")) switches += event.samples;
  }
  for (size_t series = 0; series < tally.points.size(); ++series) {
    if (recording.series[series].pmu.empty()) tally.own += tally.points[series];
  }

  const auto stream = [&](std::string_view name, uint64_t count, const Words& events,
                          const std::string& why_none) {
    uint64_t lost = 0;
    std::erase_if(recording.losses, [&](const perfdata::Loss& loss) {
      const bool own = std::ranges::any_of(events, [&](const std::string& event) {
        return loss.stream.find(event) != std::string::npos;
      });
      lost += own ? loss.count : 0;
      return own;
    });
    line(name, count + lost == 0 ? "absent: " + why_none
                                 : fmt::format("{} recorded, {} lost", output::format_count(count),
                                               output::format_count(lost)));
  };
  const config::Settings& settings = job.settings;
  const auto why = [&](bool wanted, PerfAccess needed, const char* otherwise) {
    return !wanted                               ? "turned off"
           : recorded.permission.access < needed ? recorded.permission.remedy
                                                 : otherwise;
  };
  stream("CPU samples", tally.samples, {"cpu-clock"},
         why(settings.cpu_frequency != 0, PerfAccess::kUserSamples, "the job hardly ran"));
  stream("scheduling", switches, {"sched:"},
         why(settings.scheduling, PerfAccess::kTracepoints, "the job never waited"));
  stream("GPU calls", tally.calls, {"api_call", "_api", "API calls"},
         why_no_gpu_work(job, recorded));
  const char* none = settings.gpu_tracing ? "none was seen" : "turned off";
  stream("kernels", tally.kernels, {"_dispatch", "kernels"}, none);
  stream("copies", tally.copies, {"_copy", "copies"}, none);
  stream("weave.h", tally.own, {"range", "user_mark", "user_counter"},
         settings.user_events ? "the job made no range, mark or counter" : "turned off");
  for (const session::Sampler::Outcome& source : recorded.sources)
    line(source.name, (source.present ? "recorded: " : "absent: ") + source.text);
  for (const perfdata::Loss& loss :
       std::span(recording.losses).first(std::min<size_t>(recording.losses.size(), 8)))
    line("lost",
         fmt::format("{} of {}: {}", output::format_count(loss.count), loss.stream, loss.cause));
  for (const std::string& warning : recording.warnings) tell("warning: " + warning);
}

}  // namespace

void print_summary(const session::RecordJob& job, const session::Recorded& recorded) {
  std::error_code unknown;
  const auto size = std::filesystem::file_size(recorded.path, unknown);
  if (!recorded.ended_by.empty() && recorded.failure.empty())
    tell(fmt::format("{} ended the recording", recorded.ended_by));
  try {
    if (!unknown && size > 0) print_streams(job, recorded);
  } catch (const Error& error) {
    tell(fmt::format("warning: {}", error.what()));
  }
  if (recorded.failure.empty()) {
    const auto side_size = std::filesystem::file_size(side::path_for(recorded.path), unknown);
    tell(fmt::format("wrote {0} and {1} ({2:.1f} MB). Next: perf weave report -i {0}",
                     recorded.path, side::path_for(recorded.path),
                     static_cast<double>(size + side_size) / 1e6));
  } else {
    tell(
        fmt::format("the recording failed: {}. What was recorded is in {}, and {} was not touched.",
                    recorded.failure, recorded.path, job.settings.output));
  }
}

}  // namespace weave::cli
