#include "cli/record_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "base/own_command.h"
#include "base/text.h"
#include "perfdata/census.h"
#include "perfdata/side_paths.h"
#include "record/diagnose.h"
#include "record/perf_command.h"
#include "report/text_table.h"
#include "timeline/events.h"
#include "timeline/read_recording.h"
#include "timeline/recording.h"

namespace weave::cli {
namespace {

using record::PerfAccess;
using report::format_count;

// Losses that belong to none of the summary's streams are listed one by one, up to this many.
constexpr size_t kMaxOtherLosses = 8;

struct EventCounter final : timeline::Sink {
  void gpu_event(const timeline::GpuEvent& event) override {
    ++(event.kind == timeline::OperationKind::kKernel ? kernels : copies);
  }
  void api_call(const timeline::ApiCall& /*call*/) override { ++api_calls; }
  void range(const timeline::Range& /*range*/) override { ++ranges_and_marks; }
  void mark(const timeline::Range& /*mark*/) override { ++ranges_and_marks; }
  void counter_point(const timeline::CounterPoint& point) override {
    if (point.series >= points_by_series.size()) points_by_series.resize(point.series + 1);
    ++points_by_series[point.series];
  }
  void cpu_sample(const timeline::SampleEvent& /*event*/) override { ++cpu_samples; }

  uint64_t kernels = 0, copies = 0, api_calls = 0, ranges_and_marks = 0, cpu_samples = 0;
  std::vector<uint64_t> points_by_series;
};

uint64_t count_sched_events(const timeline::Recording& recording) {
  uint64_t count = 0;
  for (const perfdata::EventCount& event : recording.events) {
    if (event.name.starts_with("sched:") || event.name == "weave:thread_wait")
      count += event.samples;
  }
  return count;
}

// Counts what came through weave.h. The program's own counters are the series that have no PMU.
uint64_t count_user_events(const EventCounter& counts, const timeline::Recording& recording) {
  uint64_t count = counts.ranges_and_marks;
  for (size_t series = 0; series < counts.points_by_series.size(); ++series) {
    if (recording.series[series].pmu.empty()) count += counts.points_by_series[series];
  }
  return count;
}

// One line of the summary.
struct Stream {
  const char* name;
  uint64_t recorded;
  // A loss belongs to this stream if the name of what was lost contains one of these.
  std::vector<std::string_view> loss_names;
  std::string why_absent;  // This is printed only if nothing was either recorded or lost.
};

// Removes the stream's losses from the list, and returns their sum.
uint64_t take_losses(const Stream& stream, std::vector<perfdata::Loss>& losses) {
  uint64_t lost = 0;
  std::erase_if(losses, [&](const perfdata::Loss& loss) {
    for (const std::string_view name : stream.loss_names) {
      if (loss.stream.find(name) == std::string::npos) continue;
      lost += loss.count;
      return true;
    }
    return false;
  });
  return lost;
}

std::string why_no_perf_events(bool enabled, PerfAccess needed,
                               const record::Permission& permission, const char* otherwise) {
  if (!enabled) return "turned off";
  return permission.access < needed ? permission.remedy : otherwise;
}

std::string why_no_gpu_calls(const record::RecordJob& job, const record::RecordResult& result) {
  if (!job.settings.gpu_tracing) return "turned off";
  if (!result.check_ins.failures.empty()) return *result.check_ins.failures.begin();
  if (result.check_ins.count > 0 && result.awaited_rings_in_vain) {
    return "an adapter was loaded, but made no call or could not reach us. A container needs the "
           "folder of $WEAVE_SESSION mounted, or else --transport uprobes";
  }
  if (result.check_ins.count > 0)
    return "an adapter was loaded, but the job did none while it was recorded";
  if (job.command.empty() || !job.pids.empty())
    return "no process with an adapter did any; see 'perf weave run'";
  return "no adapter checked in. Most likely " + record::why_no_adapter(job.command[0]);
}

void print_line(std::string_view stream, std::string_view text) {
  fputs(fmt::format("  {:<13}{}\n", stream, printable(with_own_command(text))).c_str(), stderr);
}

void print_stream(const Stream& stream, std::vector<perfdata::Loss>& losses) {
  const uint64_t lost = take_losses(stream, losses);
  if (stream.recorded + lost == 0) {
    print_line(stream.name, "absent: " + stream.why_absent);
  } else {
    print_line(stream.name, fmt::format("{} recorded, {} lost", format_count(stream.recorded),
                                        format_count(lost)));
  }
}

void print_streams(const record::RecordJob& job, const record::RecordResult& result) {
  EventCounter counts;
  timeline::Recording recording = timeline::read_recording(result.path, counts);
  const config::Settings& settings = job.settings;
  const char* why_no_gpu_work = settings.gpu_tracing ? "none was seen" : "turned off";
  const Stream streams[] = {
      {.name = "CPU samples",
       .recorded = counts.cpu_samples,
       .loss_names = {"cpu-clock"},
       .why_absent = why_no_perf_events(settings.cpu_frequency != 0, PerfAccess::kUserSamples,
                                        result.permission, "the job hardly ran")},
      {.name = "scheduling",
       .recorded = count_sched_events(recording),
       .loss_names = {"sched:", "thread_wait"},
       .why_absent = why_no_perf_events(settings.scheduling, PerfAccess::kTracepoints,
                                        result.permission, "the job never waited")},
      {.name = "GPU calls",
       .recorded = counts.api_calls,
       .loss_names = {"api_call", "_api", "API calls"},
       .why_absent = why_no_gpu_calls(job, result)},
      {.name = "kernels",
       .recorded = counts.kernels,
       .loss_names = {"_dispatch", "kernels"},
       .why_absent = why_no_gpu_work},
      {.name = "copies",
       .recorded = counts.copies,
       .loss_names = {"_copy", "copies"},
       .why_absent = why_no_gpu_work},
      {.name = "weave.h",
       .recorded = count_user_events(counts, recording),
       .loss_names = {"range", "user_mark", "user_counter"},
       .why_absent =
           settings.user_events ? "the job made no range, mark or counter" : "turned off"},
  };
  for (const Stream& stream : streams) print_stream(stream, recording.losses);

  for (const record::SourceOutcome& source : result.sources)
    print_line(source.name, (source.present ? "recorded: " : "absent: ") + source.text);
  for (size_t i = 0; i < std::min(recording.losses.size(), kMaxOtherLosses); ++i) {
    const perfdata::Loss& loss = recording.losses[i];
    print_line("lost",
               fmt::format("{} of {}: {}", format_count(loss.count), loss.stream, loss.cause));
  }
  for (const std::string& warning : recording.warnings) print_message("warning: " + warning);
}

}  // namespace

void print_summary(const record::RecordJob& job, const record::RecordResult& result) {
  if (!result.ended_by.empty() && result.failure.empty())
    print_message(fmt::format("{} ended the recording", result.ended_by));

  std::error_code size_error;
  const auto size = std::filesystem::file_size(result.path, size_error);
  try {
    if (!size_error && size > 0) print_streams(job, result);
  } catch (const Error& error) {
    print_message(fmt::format("warning: {}", error.what()));
  }

  if (!result.survivors.empty()) {
    print_message(fmt::format(
        "note: the command has left processes running, and the recording ended without "
        "them. Follow them with 'perf weave record -p {}', or keep them in the foreground.",
        fmt::join(result.survivors, ",")));
  }
  if (result.path.empty()) {
    print_message(fmt::format("nothing was recorded: {}. {} was not touched.", result.failure,
                              job.settings.output));
    return;
  }
  if (!result.failure.empty()) {
    print_message(
        fmt::format("the recording failed: {}. What was recorded is in {}, and {} was not touched.",
                    result.failure, result.path, job.settings.output));
    return;
  }
  const std::string side_file = perfdata::side_file_path(result.path);
  const auto side_size = std::filesystem::file_size(side_file, size_error);
  print_message(
      fmt::format("wrote {} and {} ({:.1f} MB). Next: {}", result.path, side_file,
                  static_cast<double>(size + side_size) / 1e6,
                  record::quote_for_shell({"perf", "weave", "report", "-i", result.path})));
}

}  // namespace weave::cli
