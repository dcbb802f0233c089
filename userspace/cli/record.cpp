// `perf weave record` records a job and its host. record_flags.cpp has its options.
#include "record/record.h"

#include <unistd.h>

#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/strings.h"
#include "base/text.h"
#include "cli/dump_notice.h"
#include "cli/print.h"
#include "cli/record_flags.h"
#include "cli/record_summary.h"
#include "cli/verbs.h"
#include "counters/source_set.h"
#include "memory/map_source.h"
#include "record/ranks.h"
#include "record/recorder.h"
#include "record/rocm_environment.h"

namespace weave::cli {
namespace {

std::optional<perfdata::SavedMemoryMap> memory_map_if_readable() {
  try {
    return memory::capture_map();
  } catch (const Error&) {
    return std::nullopt;  // Only root sees the map, and only physical addresses need it.
  }
}

// Returns an empty name if there is no configuration file.
std::string choose_config_file(const RecordFlags& flags) {
  std::string file = flags.config_file;
  // Users of rocprofiler-systems name their file in this variable.
  if (const char* named = getenv("ROCPROFSYS_CONFIG_FILE"); file.empty() && named != nullptr)
    file = named;
  // For perf itself, -c takes the sampling period, so a number here is most likely meant as that.
  if (to_number(file) && access(file.c_str(), F_OK) != 0)
    throw config::UsageError("-c names a configuration file; perf's period is --count {}", file);
  return file;
}

record::RecordJob make_job(const RecordFlags& flags) {
  record::RecordJob job;
  Warnings notes;
  job.settings = config::load(choose_config_file(flags), flags.settings, notes);
  for (const std::string& note : notes) print_message("note: " + note);
  if (job.settings.output == "-") throw config::UsageError("-o -: the recording must be a file");
  record::adapt_to_rank(job.settings);
  counters::check_counters(job.settings);
  job.command = flags.command;
  job.pids = flags.pids;
  job.memory_map = memory_map_if_readable();
  job.on_dump = print_dump_notice;
  return job;
}

}  // namespace

int run_record(const std::vector<std::string>& arguments) {
  try {
    const RecordFlags flags = parse_record_flags(arguments);
    if (flags.help) {
      print(record_help());
      return 0;
    }
    const record::RecordJob job = make_job(flags);
    if (flags.dry_run) {
      print(record::dry_run(job));
      return 0;
    }
    record::Recorder recorder(job);
    const std::optional<record::RecordResult> result = recorder.record();
    if (result) print_summary(job, *result);
    const int status = recorder.wait_for_command();
    if (result)
      record::explain_early_abort(status, !result->check_ins.gpus.empty(), "--no-tracing.rocm");
    return status;
  } catch (const config::UsageError& error) {
    // A problem that ends in a question, such as "Did you mean ...?", gets no full stop.
    const std::string_view problem = error.what();
    if (!problem.ends_with('?')) return wrong_usage(problem);
    print_message(fmt::format("{} See --help.", problem));
    return kWrongUsage;
  }
}

}  // namespace weave::cli
