#include "session/mem_record.h"

#include <sys/stat.h>

#include <filesystem>

#include "base/text.h"
#include "cli/verbs.h"
#include "memory/map_source.h"
#include "session/child.h"

namespace weave::cli {
namespace {

bool perf_accepts(const Words& events) {
  const Words trial =
      session::mem_record_command(events, {"-m", "8", "-N", "-B", "-o", "-", "true"});
  return session::run_child(trial, {.silent = true}).status == 0;
}

// As perf decides it.
std::string default_output() {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

// perf renames an earlier recording to FILE.old, and its side file has to follow it.
void follow_rotation(const std::string& output) {
  try {
    const std::string old = output + ".old";
    Warnings unused;
    if (perfdata::read_side_file(perfdata::Reader(old), side::path_for(output), unused)) {
      std::filesystem::rename(side::path_for(output), side::path_for(old));
    }
  } catch (const Error&) {
    return;  // There was no earlier recording.
  }
}

}  // namespace

int mem_record(const Words& arguments) {
  const session::RecordArguments given = session::scan_record_arguments(arguments);
  const std::string output = given.output.empty() ? default_output() : given.output;
  session::MemoryEvents events = {{}, "the events that you chose"};
  if (!given.has_events) {
    events = session::choose_memory_events("/sys/bus/event_source/devices", given.has_rate,
                                           perf_accepts);
  }
  tell(fmt::format("recording the physical addresses of {}.", events.meaning));

  std::error_code missing;
  const auto written_before = std::filesystem::last_write_time(output, missing);
  const int status =
      session::run_child(session::mem_record_command(events.arguments, arguments)).status;
  if (output == "-") return status;

  follow_rotation(output);
  // A perf that failed early left an older recording, which this map may not describe.
  if (std::filesystem::last_write_time(output, missing) == written_before || missing ||
      std::filesystem::is_empty(output, missing) || missing) {
    return status;
  }
  try {
    perfdata::write_side_file(output, memory::capture_map());
    tell(fmt::format("saved the memory map in {}. Next: perf script report mem-phys-addr -i {}",
                     side::path_for(output), output));
  } catch (const Error& error) {
    tell(fmt::format("warning: the memory map was not saved: {}", error.what()));
  }
  return status;
}

}  // namespace weave::cli
