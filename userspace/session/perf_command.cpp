#include "session/perf_command.h"

#include <bit>

#include "base/side_format.h"
#include "emit/schema.h"
#include "session/perf_options.h"

namespace weave::session {
namespace {

using config::Settings;

// Asleep, in I/O or idle. A preempted thread needs no stack, and switch records tell of it.
constexpr const char* kBlocked = "prev_state & 131";

// Some of the user's stack must be copied for the kernel's part to come in the same form.
constexpr uint64_t kKernelStackOnly = 8;

std::string stack_terms(const Settings& settings, uint64_t bytes) {
  if (settings.call_graph == "none") return "";
  if (settings.call_graph == "dwarf") return fmt::format("call-graph=dwarf,stack-size={}", bytes);
  return "call-graph=fp";  // Only a hardware event has an LBR.
}

// Large enough for a tenth of a second of launches with their stacks, yet bounded in all.
uint64_t ring_bytes(const Settings& settings) {
  if (settings.ring_bytes != 0) return std::bit_ceil(std::max<uint64_t>(settings.ring_bytes, 4096));
  if (geteuid() != 0) return 0;  // perf's own choice is all that may be locked.
  const auto memory = static_cast<uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  const uint64_t each = std::min<uint64_t>(memory / 64, 1 << 30) /
                        static_cast<uint64_t>(sysconf(_SC_NPROCESSORS_ONLN));
  return std::clamp<uint64_t>(std::bit_floor(each), 1 << 20, 64 << 20);
}

}  // namespace

uint32_t wanted_streams(const Settings& settings) {
  constexpr uint32_t kAlways = stream_bit(WEAVE_STREAM_SOURCE) | stream_bit(WEAVE_STREAM_DROPPED);
  constexpr uint32_t kUser = stream_bit(WEAVE_STREAM_RANGE_BEGIN) |
                             stream_bit(WEAVE_STREAM_RANGE_END) | stream_bit(WEAVE_STREAM_MARK) |
                             stream_bit(WEAVE_STREAM_COUNTER);
  return kAlways | (settings.user_events ? kUser : 0) |
         (settings.gpu_tracing ? emit::kAllStreams & ~kUser : 0);
}

PerfCommand::PerfCommand(const Settings& settings, const Permission& permission,
                         const Transport& transport, const std::string& pids, bool before_exec) {
  const RecordArguments given = scan_record_arguments(settings.perf_arguments);
  const auto add = [&](const Words& more) { words.insert(words.end(), more.begin(), more.end()); };
  const auto trace = [&](const std::string& name, const std::string& terms = "",
                         const std::string& filter = "") {
    add({"-e", terms.empty() ? name : fmt::format("{}/{}/", name, terms)});
    if (!filter.empty()) add({"--filter", filter});
    if (std::ranges::count(tracepoints, name) == 0) tracepoints.push_back(name);
  };
  const std::string stacks = stack_terms(settings, settings.stack_bytes);
  const bool lbr = settings.call_graph == "lbr";

  add({"perf", "record", "-o", side::partial_path(settings.output), "--no-bpf-event",
       "--buildid-mmap", "--sample-cpu"});
  // The nearest to the payloads' clock that the kernel allows for tracepoints.
  if (!given.has_clock) add({"-k", "mono"});
  if (const uint64_t bytes = ring_bytes(settings)) add({"-m", fmt::format("{}K", bytes >> 10)});
  if (settings.max_size != 0) add({fmt::format("--max-size={}B", settings.max_size)});

  // For the maps of data, in which stock perf's unwinder finds its tables.
  if (settings.call_graph == "dwarf") add({"-d"});
  if (permission.access == PerfAccess::kUserSamples) add({"--all-user", "--user-callchains"});

  // A rate for each event, since a global -F would thin the tracepoints.
  if (settings.cpu_frequency != 0) {
    add({"-e", fmt::format("{0}/name={0},freq={1}{2}{3}/", lbr ? "cycles" : "cpu-clock",
                           settings.cpu_frequency, stacks.empty() ? "" : ",",
                           lbr ? "call-graph=lbr" : stacks)});
  } else {
    add({"-e", "dummy/period=1/"});
  }
  if (settings.scheduling) add({"--switch-events"});
  if (settings.scheduling && permission.access == PerfAccess::kTracepoints &&
      !tracepoint_format("sched:sched_switch").empty()) {
    trace("sched:sched_switch", stacks, kBlocked);
    trace("sched:sched_waking", stack_terms(settings, kKernelStackOnly));
  }

  const uint32_t streams = transport.is_side() ? 0 : wanted_streams(settings);
  for (unsigned number = 0; number < WEAVE_NR_STREAMS; ++number) {
    const auto stream = static_cast<weave_stream>(number);
    if ((streams & stream_bit(stream)) == 0) continue;
    if (!stacks.empty() && (stream == WEAVE_STREAM_API || stream == WEAVE_STREAM_AMD_HIP_API)) {
      trace(transport.event(stream), stacks, fmt::format("flags & {}", WEAVE_API_STACK));
      trace(transport.event(stream), "", fmt::format("!(flags & {})", WEAVE_API_STACK));
    } else {
      trace(transport.event(stream));
    }
  }

  // Stock perf keeps a process's maps across exec(), and ours would mislead its unwinder.
  if (before_exec && !given.has_target) add({"--synth=task"});
  if (!given.has_target) add(pids.empty() ? Words{"-a"} : Words{"-p", pids});
  add(settings.perf_arguments);
}

std::string quote(const Words& words) {
  Words quoted;
  for (const std::string& word : words) {
    const bool plain = !word.empty() && std::ranges::all_of(word, [](char c) {
      return isalnum(static_cast<unsigned char>(c)) != 0 ||
             std::string_view("-_=/,.:+@").find(c) != std::string_view::npos;
    });
    std::string text;
    for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
    quoted.push_back(plain ? word : fmt::format("'{}'", text));
  }
  return join(quoted, " ");
}

}  // namespace weave::session
