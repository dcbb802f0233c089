#include "record/perf_command.h"

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <initializer_list>

#include "base/schema.h"
#include "base/strings.h"
#include "config/settings.h"
#include "emit/adapter_api.h"
#include "perfdata/side_paths.h"
#include "record/chosen_transport.h"
#include "record/perf_options.h"
#include "record/permission.h"
#include "record/tracefs.h"

namespace weave::record {
namespace {

using config::Settings;

// Selects threads that block: the bits are those of the states S (1), D (2) and I (128). A thread
// that is preempted needs no stack, and perf's switch records tell of it anyway.
constexpr const char* kBlockedThreadFilter = "prev_state & 131";

// A wake-up needs only the kernel's stack. Its event uses the same kind of call graph as the
// others, and so must still copy a few bytes of the user's stack.
constexpr uint64_t kSmallestStackCopy = 8;

void add_arguments(PerfCommand& command, std::initializer_list<std::string> arguments) {
  for (const std::string& argument : arguments) command.argv.push_back(argument);
}

// `terms` are those that perf takes between slashes. They and the filter may be empty.
void add_tracepoint(PerfCommand& command, const std::string& name, const std::string& terms = "",
                    const std::string& filter = "") {
  add_arguments(command, {"-e", terms.empty() ? name : fmt::format("{}/{}/", name, terms)});
  if (!filter.empty()) add_arguments(command, {"--filter", filter});
  for (const std::string& earlier : command.tracepoints) {
    if (earlier == name) return;
  }
  command.tracepoints.push_back(name);
}

// Returns the terms that make a software event or a tracepoint record stacks.
std::string stack_terms(const Settings& settings, uint64_t stack_bytes) {
  if (settings.call_graph == "none") return "";
  if (settings.call_graph == "dwarf")
    return fmt::format("call-graph=dwarf,stack-size={}", stack_bytes);
  return "call-graph=fp";  // This stands in for "lbr" too, which only hardware events have.
}

// Returns the size of perf's ring on each CPU, or 0 to leave it to perf. We aim to hold a tenth of
// a second of launches with their stacks, without locking too much of a machine with many CPUs.
uint64_t ring_bytes(const Settings& settings) {
  constexpr uint64_t kPage = 4096, kMiB = 1 << 20;
  if (settings.ring_bytes != 0) return std::bit_ceil(std::max(settings.ring_bytes, kPage));
  if (geteuid() != 0) return 0;  // Other users may lock no more than perf's default.
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const auto cpus = static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_ONLN));
  const uint64_t for_all_cpus = std::min(memory / 64, 1024 * kMiB);
  return std::clamp(std::bit_floor(for_all_cpus / cpus), kMiB, 64 * kMiB);
}

void add_cpu_samples(PerfCommand& command, const Settings& settings) {
  if (settings.cpu_frequency == 0) {
    // Given no event at all, perf would sample cycles.
    add_arguments(command, {"-e", "dummy/period=1/"});
    return;
  }
  const bool lbr = settings.call_graph == "lbr";
  const std::string stacks = lbr ? "call-graph=lbr" : stack_terms(settings, settings.stack_bytes);
  // The rate is a term of this event, because a global -F would also thin out the tracepoints.
  add_arguments(command,
                {"-e", fmt::format("{0}/name={0},freq={1}{2}{3}/", lbr ? "cycles" : "cpu-clock",
                                   settings.cpu_frequency, stacks.empty() ? "" : ",", stacks)});
}

void add_scheduling(PerfCommand& command, const Settings& settings, const Permission& permission) {
  add_arguments(command, {"--switch-events"});
  if (permission.access != PerfAccess::kTracepoints ||
      tracepoint_format("sched:sched_switch").empty())
    return;
  add_tracepoint(command, "sched:sched_switch", stack_terms(settings, settings.stack_bytes),
                 kBlockedThreadFilter);
  add_tracepoint(command, "sched:sched_waking", stack_terms(settings, kSmallestStackCopy));
}

void add_streams(PerfCommand& command, const Settings& settings, const ChosenTransport& transport) {
  const uint32_t wanted = wanted_streams(settings);
  const std::string stacks = stack_terms(settings, settings.stack_bytes);
  for (unsigned number = 0; number < WEAVE_NR_STREAMS; ++number) {
    const auto stream = static_cast<weave_stream>(number);
    if ((wanted & stream_bit(stream)) == 0) continue;
    const std::string name = transport.tracepoint_of(stream);
    if (!stacks.empty() && (stream == WEAVE_STREAM_API || stream == WEAVE_STREAM_AMD_HIP_API)) {
      // The adapter flags the calls that are worth a stack. perf takes stacks for all of an event's
      // samples or for none, so the tracepoint is opened twice, with opposite filters.
      add_tracepoint(command, name, stacks, fmt::format("flags & {}", WEAVE_API_STACK));
      add_tracepoint(command, name, "", fmt::format("!(flags & {})", WEAVE_API_STACK));
    } else {
      add_tracepoint(command, name);
    }
  }
}

void add_target(PerfCommand& command, const PerfTarget& target) {
  // Until its exec, the target has our own maps. Stock perf keeps a process's maps across an exec,
  // where ours would mislead its unwinder, so it is told not to record the existing ones.
  if (target.is_before_exec) add_arguments(command, {"--synth=task"});
  if (target.pids.empty()) {
    add_arguments(command, {"-a"});
  } else {
    add_arguments(command, {"-p", join(target.pids, ",")});
  }
}

std::string quote_argument(const std::string& argument) {
  constexpr std::string_view kHarmlessPunctuation = "-_=/,.:+@";
  bool needs_quotes = argument.empty();
  std::string escaped;
  for (const char c : argument) {
    if (isalnum(static_cast<unsigned char>(c)) == 0 &&
        kHarmlessPunctuation.find(c) == std::string_view::npos)
      needs_quotes = true;
    escaped += c == '\'' ? std::string_view("'\\''") : std::string_view(&c, 1);
  }
  return needs_quotes ? "'" + escaped + "'" : argument;
}

}  // namespace

uint32_t wanted_streams(const Settings& settings) {
  constexpr uint32_t kAlways = stream_bit(WEAVE_STREAM_SOURCE) | stream_bit(WEAVE_STREAM_DROPPED);
  constexpr uint32_t kUser = stream_bit(WEAVE_STREAM_RANGE_BEGIN) |
                             stream_bit(WEAVE_STREAM_RANGE_END) | stream_bit(WEAVE_STREAM_MARK) |
                             stream_bit(WEAVE_STREAM_COUNTER);
  return kAlways | (settings.user_events ? kUser : 0) |
         (settings.gpu_tracing ? kAllStreams & ~kUser : 0);
}

PerfCommand make_perf_command(const Settings& settings, const Permission& permission,
                              const ChosenTransport& transport, const PerfTarget& target) {
  const PerfArguments from_user = scan_record_arguments(settings.perf_arguments);
  PerfCommand command;
  add_arguments(command, {"perf", "record", "-o", perfdata::partial_path(settings.output),
                          "--no-bpf-event", "--buildid-mmap", "--sample-cpu"});
  // Our records carry CLOCK_BOOTTIME. This is the nearest clock that tracepoints are allowed.
  if (!from_user.has_clock) add_arguments(command, {"-k", "mono"});
  if (const uint64_t bytes = ring_bytes(settings))
    add_arguments(command, {"-m", fmt::format("{}K", bytes >> 10)});
  if (settings.max_size != 0)
    add_arguments(command, {fmt::format("--max-size={}B", settings.max_size)});
  // -d also records the maps of data, which is where stock perf's unwinder finds its tables.
  if (settings.call_graph == "dwarf") add_arguments(command, {"-d"});
  if (permission.access == PerfAccess::kUserSamples)
    add_arguments(command, {"--all-user", "--user-callchains"});

  add_cpu_samples(command, settings);
  if (settings.scheduling) add_scheduling(command, settings, permission);
  if (!transport.is_side()) add_streams(command, settings, transport);
  if (!from_user.has_target) add_target(command, target);
  for (const std::string& argument : settings.perf_arguments) command.argv.push_back(argument);
  return command;
}

std::string quote_for_shell(const std::vector<std::string>& argv) {
  std::string line;
  for (const std::string& argument : argv)
    line += (line.empty() ? "" : " ") + quote_argument(argument);
  return line;
}

}  // namespace weave::record
