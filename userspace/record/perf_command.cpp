#include "record/perf_command.h"

#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <initializer_list>

#include "base/file.h"
#include "base/schema.h"
#include "base/strings.h"
#include "config/settings.h"
#include "emit/adapter_api.h"
#include "record/perf_program.h"
#include "record/plan.h"
#include "record/ranks.h"
#include "record/tracefs.h"

namespace weave::record {
namespace {

constexpr uint64_t kKiB = 1 << 10, kMiB = 1 << 20;

// Selects threads that block: the bits are those of the states S (1), D (2) and I (128). A thread
// that is preempted needs no stack, and perf's switch records tell of it anyway.
constexpr const char* kBlockedThreadFilter = "prev_state & 131";

// A wake-up needs only the kernel's stack. Its event uses the same kind of call graph as the
// others, and so must still copy a few bytes of the user's stack.
constexpr uint64_t kSmallestStackCopy = 8;
// A copy that stays in the recording, or that is taken at each sleep, has to be small.
constexpr uint64_t kSmallStackCopy = 4 * kKiB;
constexpr uint64_t kWholeStackCopy = 32 * kKiB;

// On a pipe, perf lists all ids of an event in one record, whose size has 16 bits. It has an id for
// each CPU and each thread that it attaches to.
constexpr uint64_t kMaxIdsOfEvent = 8000;

uint64_t system_value(int name) { return static_cast<uint64_t>(sysconf(name)); }

// Returns how much we may lock without leaving another rank's perf short. All processes of a user
// share one allowance from perf_event_mlock_kb. Beyond that, each has its own RLIMIT_MEMLOCK.
uint64_t lockable_bytes(const Permission& permission) {
  if (permission.may_lock_any_memory) return UINT64_MAX;
  rlimit own{};
  getrlimit(RLIMIT_MEMLOCK, &own);
  const uint64_t shared =
      to_number(read_value("/proc/sys/kernel/perf_event_mlock_kb")).value_or(0) * kKiB *
      system_value(_SC_NPROCESSORS_ONLN);
  return std::max<uint64_t>(own.rlim_cur, shared / local_rank_count());
}

// Returns the size of each of perf's rings. For CPU samples alone, a small one holds a quarter of a
// second. A tenth of a second of tracepoints with stacks needs much more.
uint64_t choose_ring_bytes(const Plan& plan, bool has_tracepoints, uint64_t rings) {
  const uint64_t page = system_value(_SC_PAGESIZE);
  if (plan.settings.ring_bytes != 0) return std::bit_ceil(std::max(plan.settings.ring_bytes, page));
  const uint64_t for_host = std::min(system_value(_SC_PHYS_PAGES) * page / 64, 1024 * kMiB);
  const uint64_t wanted = std::clamp(for_host / local_rank_count() / rings, 512 * kKiB,
                                     has_tracepoints ? 64 * kMiB : 2 * kMiB);
  // Each ring also locks one page for its header.
  const uint64_t allowed = std::max(lockable_bytes(plan.permission) / rings, 2 * page) - page;
  return std::bit_floor(std::min(wanted, allowed));
}

class CommandBuilder {
 public:
  CommandBuilder(const Plan& plan, const PerfTarget& target)
      : plan_(plan), settings_(plan.settings), target_(target) {}

  PerfCommand build() {
    const uint64_t cpus = system_value(_SC_NPROCESSORS_ONLN);
    const bool is_attached = plan_.follows_job && target_.cgroup.empty();
    command_.misses_new_threads = is_attached && target_.threads * cpus > kMaxIdsOfEvent;
    const bool is_per_thread = command_.misses_new_threads || plan_.from_user.is_per_thread;
    ring_bytes_ = choose_ring_bytes(plan_, !plan_.transport.uses_rings() || has_sched_tracepoints(),
                                    is_per_thread ? std::max(target_.threads, cpus) : cpus);
    add_options();
    add_dummy_events(is_attached);
    if (settings_.cpu_frequency != 0) add_cpu_samples();
    if (settings_.scheduling && !target_.has_wait_tracer) add_scheduling();
    if (!plan_.transport.uses_rings()) add_streams();
    if (!plan_.from_user.has_target) add_target();
    for (const std::string& argument : plan_.from_user.others) add({argument});
    return std::move(command_);
  }

 private:
  enum class Keeps { kAll, kLastIfOverwriting };

  void add(std::initializer_list<std::string> arguments) {
    command_.argv.insert(command_.argv.end(), arguments);
  }

  // `terms` are those that perf takes between slashes. Any of them may be empty. --overwrite is
  // given as a term too, because the option would put off the description of the events until the
  // end, and would drop the maps that are needed to name functions.
  void add_event(const std::string& name, std::vector<std::string> terms,
                 Keeps keeps = Keeps::kLastIfOverwriting) {
    if (plan_.from_user.overwrites && keeps != Keeps::kAll) terms.emplace_back("overwrite");
    std::erase(terms, "");
    add({"-e", terms.empty() ? name : fmt::format("{}/{}/", name, join(terms, ","))});
    ++command_.own_events;
    if (name.find(':') != std::string::npos && std::ranges::count(command_.tracepoints, name) == 0)
      command_.tracepoints.push_back(name);
  }

  // Returns the terms that make a software event or a tracepoint record stacks.
  std::string stack_terms(uint64_t stack_bytes) const {
    if (plan_.call_graph == CallGraph::kNone) return "";
    if (plan_.call_graph == CallGraph::kWhole || plan_.call_graph == CallGraph::kDwarf)
      return fmt::format("call-graph=dwarf,stack-size={}", stack_bytes);
    return "call-graph=fp";  // This stands in for "lbr" too, which only hardware events have.
  }

  uint64_t stack_bytes_or(uint64_t usual) const {
    return settings_.stack_bytes != 0 ? settings_.stack_bytes : usual;
  }

  bool has_sched_tracepoints() const {
    return settings_.scheduling && !target_.has_wait_tracer &&
           plan_.permission.perf_opens_tracepoints() &&
           !tracepoint_format("sched:sched_switch").empty();
  }

  void add_options() {
    add({perf_.command, "record", "-o", "-"});
    // We describe the processes that exist already ourselves, whenever recording starts or resumes.
    command_.lists_processes = !perf_.has_option("synth");
    if (!command_.lists_processes) add({"--synth=no"});
    if (perf_.has_option("no-bpf-event")) add({"--no-bpf-event"});
    // Without this, we read the build ids from the files.
    if (perf_.has_option("buildid-mmap") && kernel_records_build_ids()) add({"--buildid-mmap"});
    add({"--sample-cpu"});
    if (perf_.has_option("sample-identifier")) add({"--sample-identifier"});
    // Our records carry CLOCK_BOOTTIME. This is the nearest clock that tracepoints are allowed.
    if (!plan_.from_user.has_clock) add({"-k", "mono"});
    if (!plan_.from_user.has_ring_size) add({"-m", fmt::format("{}K", ring_bytes_ / kKiB)});
    // -d also records the maps of data, which is where stock perf's unwinder finds its tables.
    if (plan_.call_graph == CallGraph::kDwarf) add({"-d"});
    if (plan_.permission.access == PerfAccess::kUserSamples)
      add({"--all-user", "--user-callchains"});
    if (command_.misses_new_threads) add({"--per-thread"});
  }

  // With a dummy event first, perf needs no further event to report the job's maps and forks.
  //
  // Our own samples start with their event's id, and all in a file must then do so. A perf without
  // --sample-identifier puts the id there only if its events' samples differ in their fields. Those
  // of an event with a frequency have a period, and the dummy's have none.
  void add_dummy_events(bool is_attached) {
    const bool needs_unlike_events = !perf_.has_option("sample-identifier");
    const bool has_cpu_samples = settings_.cpu_frequency != 0;
    if (!is_attached || !has_cpu_samples || plan_.from_user.overwrites || needs_unlike_events)
      add_event("dummy", {"period=1"}, Keeps::kAll);
    if (needs_unlike_events && !has_cpu_samples) add_event("dummy", {"freq=1"}, Keeps::kAll);
  }

  void add_cpu_samples() {
    constexpr uint64_t kLeastSamplesInRing = 8;
    const uint64_t usual_copy = plan_.call_graph == CallGraph::kWhole
                                    ? std::min(kWholeStackCopy, ring_bytes_ / kLeastSamplesInRing)
                                    : kSmallStackCopy;
    const bool lbr = plan_.call_graph == CallGraph::kLbr;
    const std::string event = lbr ? "cycles" : "cpu-clock";
    // The rate is a term of this event, because a global -F would also thin out the tracepoints.
    add_event(event, {"name=" + event, fmt::format("freq={}", settings_.cpu_frequency),
                      lbr ? "call-graph=lbr" : stack_terms(stack_bytes_or(usual_copy))});
  }

  void add_scheduling() {
    add({"--switch-events"});
    if (!has_sched_tracepoints()) return;
    add_event("sched:sched_switch", {stack_terms(stack_bytes_or(kSmallStackCopy))});
    add({"--filter", kBlockedThreadFilter});
    add_event("sched:sched_waking", {stack_terms(kSmallestStackCopy)});
  }

  void add_streams() {
    // The sources' readings are our own, so they need not pass through the kernel.
    const uint32_t wanted = plan_.wanted_streams() & ~stream_bit(WEAVE_STREAM_SOURCE);
    const std::string stacks =
        plan_.call_graph == CallGraph::kWhole ? "" : stack_terms(stack_bytes_or(kSmallStackCopy));
    for (unsigned number = 0; number < WEAVE_NR_STREAMS; ++number) {
      const auto stream = static_cast<weave_stream>(number);
      if ((wanted & stream_bit(stream)) == 0) continue;
      const std::string name = plan_.transport.tracepoint_of(stream);
      if (!stacks.empty() && (stream == WEAVE_STREAM_API || stream == WEAVE_STREAM_AMD_HIP_API)) {
        // The adapter flags the calls that are worth a stack. perf takes stacks for all of an
        // event's samples or for none, so the tracepoint is opened twice, with opposite filters.
        add_event(name, {stacks});
        add({"--filter", fmt::format("flags & {}", WEAVE_API_STACK)});
        add_event(name, {});
        add({"--filter", fmt::format("!(flags & {})", WEAVE_API_STACK)});
      } else {
        const bool is_definition = (kDefinitionStreams & stream_bit(stream)) != 0;
        add_event(name, {}, is_definition ? Keeps::kAll : Keeps::kLastIfOverwriting);
      }
    }
  }

  void add_target() {
    if (!target_.cgroup.empty()) {
      add({"-a", "-G", target_.cgroup});
    } else if (!target_.pids.empty()) {
      add({"-p", join(target_.pids, ",")});
    } else {
      add({"-a"});
    }
  }

  const PerfProgram& perf_ = chosen_perf();
  const Plan& plan_;
  const config::Settings& settings_;
  const PerfTarget& target_;
  uint64_t ring_bytes_ = 0;
  PerfCommand command_;
};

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

PerfCommand make_perf_command(const Plan& plan, const PerfTarget& target) {
  return CommandBuilder(plan, target).build();
}

std::string quote_for_shell(const std::vector<std::string>& argv) {
  std::string line;
  for (const std::string& argument : argv)
    line += (line.empty() ? "" : " ") + quote_argument(argument);
  return line;
}

}  // namespace weave::record
