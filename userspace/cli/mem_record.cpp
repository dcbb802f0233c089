// `perf weave mem record` has stock perf sample physical addresses, and then saves the machine's
// memory map beside the recording, so that `perf weave mem` can tell what each address was.
#include "record/mem_record.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "base/file.h"
#include "base/text.h"
#include "cli/verbs.h"
#include "memory/address_check.h"
#include "memory/map_source.h"
#include "perfdata/reader.h"
#include "perfdata/side_file.h"
#include "perfdata/side_paths.h"
#include "perfdata/side_writer.h"
#include "record/child.h"
#include "record/packages.h"
#include "record/perf_command.h"
#include "record/perf_program.h"
#include "record/permission.h"

namespace weave::cli {
namespace {

// Whether events work depends on the CPU, the kernel and perf's version, so we simply try them.
// Some open and yet give no address, as IBS does before Linux 6.1, so the trial runs a loop that is
// long enough to be sampled. It uses small buffers and skips build ids and BPF events,
// which keeps it quick.
record::Trial try_events(const std::vector<std::string>& events) {
  constexpr const char* kBusyLoop = "i=0; while [ $i -lt 20000 ]; do i=$((i + 1)); done";
  record::Trial result = record::Trial::kRefused;
  open_scratch_file([&](const std::string& path) {
    const std::vector<std::string> trial = record::mem_record_command(
        events, {"-m", "8", "-N", "-B", "--no-bpf-event", "-o", path, "/bin/sh", "-c", kBusyLoop});
    if (record::run_child(trial, {.silent = true}).status != 0) return;
    result = memory::has_any_physical_address(path) ? record::Trial::kWorks
                                                    : record::Trial::kNoAddresses;
  });
  return result;
}

// Without -o, perf writes to standard output if that is a pipe, and otherwise to perf.data.
std::string default_output() {
  struct stat status {};
  return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) ? "-" : "perf.data";
}

// perf renames an earlier recording to FILE.old. If the side file belongs to that recording, it has
// to be renamed with it.
void rename_old_side_file(const std::string& output) {
  try {
    const std::string old = output + ".old";
    Warnings unused;
    if (perfdata::read_side_file(perfdata::Reader(old), perfdata::side_file_path(output), unused)) {
      std::filesystem::rename(perfdata::side_file_path(output), perfdata::side_file_path(old));
    }
  } catch (const Error&) {
    return;  // There was no earlier recording.
  }
}

// If perf failed early, the file is missing or empty, or is an older recording that the present
// memory map may not describe.
bool is_new_recording(const std::string& output, std::filesystem::file_time_type written_before) {
  std::error_code error;
  if (std::filesystem::last_write_time(output, error) == written_before || error) return false;
  return !std::filesystem::is_empty(output, error) && !error;
}

void save_memory_map(const std::string& output) {
  try {
    perfdata::write_side_file(output, memory::capture_map());
    print_message(fmt::format("saved the memory map in {}. Next: perf weave mem -i {}",
                              perfdata::side_file_path(output), record::quote_for_shell({output})));
  } catch (const Error& error) {
    print_message(fmt::format("warning: the memory map was not saved: {}", error.what()));
  }
}

}  // namespace

int run_mem_record(const std::vector<std::string>& arguments) {
  if (const record::PerfProgram& perf = record::chosen_perf(); !perf.works())
    throw Error("{}; {}", perf.problem, record::how_to_install(record::Package::kPerf));
  // perf would find this out only after it has moved the last recording aside.
  if (record::find_permission().access < record::PerfAccess::kKernelSamples) {
    throw Error(
        "this user may not sample physical addresses; use sudo, or sysctl "
        "kernel.perf_event_paranoid=1");
  }
  const record::PerfArguments given = record::scan_record_arguments(arguments);
  const std::string output = given.output.empty() ? default_output() : given.output;
  record::MemoryEvents events = {.arguments = {}, .description = "the events that you chose"};
  if (!given.has_events) {
    events =
        record::choose_memory_events("/sys/bus/event_source/devices", given.has_rate, try_events);
  }
  print_message(fmt::format("recording the physical addresses of {}.", events.description));

  std::error_code missing;
  const auto written_before = std::filesystem::last_write_time(output, missing);
  const int status =
      record::run_child(record::mem_record_command(events.arguments, arguments)).status;
  if (output == "-") return status;

  rename_old_side_file(output);
  if (is_new_recording(output, written_before)) save_memory_map(output);
  return status;
}

}  // namespace weave::cli
