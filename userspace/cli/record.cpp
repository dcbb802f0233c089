#include "session/record.h"

#include "base/text.h"
#include "cli/record_flags.h"
#include "cli/record_summary.h"
#include "cli/verbs.h"
#include "memory/map_source.h"
#include "session/ranks.h"
#include "symbols/keepsakes.h"

namespace weave::cli {
namespace {

std::string machine_chunks() {
  try {
    return perfdata::memory_chunks(memory::capture_map());
  } catch (const Error&) {
    return "";  // Only root sees the map, and only physical addresses need it.
  }
}

session::RecordJob make_job(const RecordFlags& flags) {
  std::string file = flags.config;
  if (const char* named = getenv("ROCPROFSYS_CONFIG_FILE"); file.empty() && named != nullptr)
    file = named;
  if (to_number(file) && access(file.c_str(), F_OK) != 0)
    throw config::UsageError("-c names a configuration file; perf's period is --count {}", file);

  session::RecordJob job;
  Warnings notes;
  job.settings = config::load(file, flags.settings, notes);
  for (const std::string& note : notes) tell("note: " + note);
  if (job.settings.output == "-") throw config::UsageError("-o -: the recording must be a file");
  session::adapt_to_rank(job.settings);
  session::check_counters(job.settings);
  job.command = flags.command;
  job.pids = flags.pids;
  job.closing_chunks = symbols::keepsake_chunks;
  job.machine_chunks = machine_chunks();
  job.fingerprint = [](const std::string& path) {
    return perfdata::Reader(path).fingerprint().value_or(0);
  };
  return job;
}

}  // namespace

int record(const Words& arguments) {
  try {
    const RecordFlags flags(arguments);
    if (flags.help) {
      print(record_help(), {});
      return 0;
    }
    session::RecordJob job = make_job(flags);
    if (flags.dry_run) {
      print(session::dry_run(job), {});
      return 0;
    }
    job.on_finished = [&](const session::Recorded& recorded) { print_summary(job, recorded); };
    return session::record(job);
  } catch (const config::UsageError& error) {
    tell(fmt::format("{}{} See --help.", error.what(),
                     std::string_view(error.what()).ends_with('?') ? "" : "."));
    return kWrongUsage;
  }
}

}  // namespace weave::cli
