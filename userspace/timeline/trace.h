// A Trace holds all the events of one or more recordings: sorted, on one clock, and with names and
// stacks resolved. It is what the analyses and exports read. events.h has the unresolved forms.
//
// Long lists lie in scratch files, so memory stays bounded however late a record came.
#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "base/interner.h"
#include "perfdata/side_format.h"
#include "symbols/stacks.h"
#include "timeline/events.h"
#include "timeline/hosts.h"
#include "timeline/task_id.h"

namespace weave::perfdata {
struct Loss;
}  // namespace weave::perfdata

namespace weave::timeline {

using symbols::kNoStack;
using symbols::StackId;

// A name, a device or a stack may be known only at the end of the file, when the slices that use
// it are already in a scratch file. So a slice holds a "slot": an index into one of the Trace's
// small tables, which are filled in last.

// A kernel, copy or fill on a device. GpuEvent explains the fields. These are sorted by start.
struct GpuSlice {
  uint64_t start = 0, end = 0, correlation = 0, bytes = 0;
  TaskId pid = 0;
  uint32_t name_slot = 0;    // See Trace::name_of().
  uint32_t device_slot = 0;  // See Trace::device_of().
  uint32_t queue = 0;
  uint32_t graph_id = 0;
  OperationKind kind = OperationKind::kKernel;
  StreamFamily family = StreamFamily::kWeave;
  bool in_graph = false;
  HostMemory host_memory = HostMemory::kUnknown;

  bool operator<(const GpuSlice& other) const { return start < other.start; }
};

// A kernel or a graph that had not finished when its input ended. These are sorted by launch.
struct UnfinishedLaunch {
  static constexpr uint32_t kUnknown = UINT32_MAX;

  uint64_t launched_at = 0;
  uint64_t seen_at = 0;  // It was still unfinished then.
  uint64_t correlation = 0;
  TaskId pid = 0;
  uint32_t name = kUnknown;    // An id in Trace::names. A graph has none.
  uint32_t gpu = 0;            // The GPU's number on its host.
  uint32_t device = kUnknown;  // An index into Trace::devices, unless the GPU has finished nothing.
  StackId stack = kNoStack;    // That of the launching call, which itself may be before a dump.
  StreamFamily family = StreamFamily::kWeave;
  bool is_graph = false;
  bool may_have_finished = false;  // The runtime may have held its record back behind other work.
  bool has_process_ended = false;
};

// An API call, a range, a mark, or a call of an operator or module. These are sorted by thread,
// then by start, and an outer slice comes before those inside it.
struct ThreadSlice {
  uint64_t start = 0, end = 0, correlation = 0;
  TaskId pid = 0, tid = 0;
  uint32_t name = 0;        // An id in Trace::names.
  uint32_t stack_slot = 0;  // See Trace::stack_of().
  StreamFamily family = StreamFamily::kWeave;
  bool waits = false;  // The call makes device work wait for other work.

  bool operator<(const ThreadSlice& other) const {
    if (tid != other.tid) return tid < other.tid;
    return start != other.start ? start < other.start : end > other.end;
  }
};

// A sample of what a CPU was running. These are sorted by thread, then by time.
struct CpuSample {
  uint64_t time = 0;
  uint64_t period = 0;
  TaskId pid = 0, tid = 0;
  StackId stack = kNoStack;
  uint16_t event = 0;  // An index into Trace::events.

  bool operator<(const CpuSample& other) const {
    return tid != other.tid ? tid < other.tid : time < other.time;
  }
};

// A thread got a CPU, left it, or was woken. These are sorted by thread, then by time.
struct SchedTransition {
  uint64_t time = 0;
  TaskId tid = 0;
  SchedKind kind = SchedKind::kSwitchIn;
  WakeContext context = WakeContext::kTask;  // Only a wake-up has this.
  PolledState polled_state = {};             // For a sleep, what a poll has seen that it is for.
  // For a sleep, this is the thread that a poll saw holding the GIL. For a birth or an exit, it is
  // the parent or the main thread.
  TaskId waker_pid = 0, waker_tid = 0;
  uint32_t rival = 0;        // For a switch in, an index into Trace::rivals.
  StackId stack = kNoStack;  // The stack of the thread that made the switch or the wake-up.

  bool operator<(const SchedTransition& other) const {
    if (tid != other.tid) return tid < other.tid;
    return time != other.time ? time < other.time : kind < other.kind;
  }
};

// What kept a thread from a CPU: another task, or the quota of the thread's cgroup.
struct Rival {
  bool is_quota = false;
  TaskId pid = 0, tid = 0;  // These are 0 for a task outside the recorder's pid namespace.
  std::string name = {};

  auto operator<=>(const Rival&) const = default;
};

// An import that times every call of a function has no samples, but its stacks are known exactly.
// The thread has this stack until its next change. These are sorted by thread, then by time.
struct StackChange {
  uint64_t time = 0;
  TaskId tid = 0;
  StackId stack = kNoStack;

  bool operator<(const StackChange& other) const {
    return tid != other.tid ? tid < other.tid : time < other.time;
  }
};

struct Interval {
  uint64_t start, end;

  auto operator<=>(const Interval&) const = default;
};

struct TraceDevice {
  uint32_t id;  // Its number on its host. gpu_numbers.h says where that comes from.
  std::string host, name, identity;
};

// One of the events that perf was asked to record.
struct TraceEvent {
  std::string name = {};
  uint64_t samples = 0;
  uint64_t period = 0;     // The sum over all its samples.
  uint64_t sample_ns = 0;  // The CPU time that a sample stands for, or 0 if it samples no clock.
  // Nsight Systems takes a backtrace with only some samples. If this is not 0, each of those stands
  // for this much time, and the others say nothing about where a thread was.
  uint64_t backtrace_ns = 0;
  size_t input = 0;  // An index into Trace::inputs.
};

// One of the files that the trace was made from, or all the files of one profiled worker.
struct Input {
  std::string file = {}, host = {};
  std::optional<uint32_t> rank = {};
  std::optional<uint32_t> world_size = {};  // The number of ranks in the job.
  std::set<TaskId> pids = {};
  std::string import_format = {};  // It is empty for one of perf's recordings.
  Interval extent = {};
  // Only a flight recorder's dump has this. Its times are on the trace's clock, and are the extent.
  std::optional<perfdata::DumpWindow> dump_window = {};
  std::optional<perfdata::JobEnd> job_end = {};

  bool is_imported() const { return !import_format.empty(); }
};

// What a thread belongs to.
struct ThreadOwner {
  TaskId pid = 0;
  size_t input = 0;  // An index into Trace::inputs.
};

struct TraceOptions {
  std::vector<std::string> files;
  std::string symfs = {};
  bool whole_range_names = false;  // It turns off without_running_numbers().
};

struct Recording;
class TraceBuilder;
class TraceStorage;

// To read files of any format, call importers::open_trace().
class Trace {
 public:
  // Makes a trace of the inputs that `add_inputs` gives to the builder. Throws Error, and
  // BeforeClockStarted.
  Trace(const std::function<void(TraceBuilder&)>& add_inputs, TraceClock clock);
  // Makes a trace of the events that `feed` gives to the sink.
  explicit Trace(const std::function<Recording(Sink&)>& feed);
  ~Trace();

  uint32_t name_of(const GpuSlice& slice) const { return slot_names[slice.name_slot]; }
  uint32_t device_of(const GpuSlice& slice) const { return slot_devices[slice.device_slot]; }
  StackId stack_of(const ThreadSlice& call) const { return slot_stacks[call.stack_slot]; }

  uint32_t local_id(TaskId task) const { return task_ids.local_id(task); }
  // The input that has the process, or null.
  const Input* input_of(TaskId pid) const {
    const auto found = input_by_pid.find(pid);
    return found != input_by_pid.end() ? &inputs[found->second] : nullptr;
  }

  // The call that launched the slice, or null. It is quickest when slices are taken in order.
  const ThreadSlice* launch_of(const GpuSlice& slice) const;
  // From the start of the first GPU work to the end of the last to start. There must be some.
  Interval gpu_extent() const { return {gpu_slices.front().start, gpu_slices.back().end}; }

  // The time that the inputs cover. It lies within `extent`, since a dump has some older events.
  Interval covered_time() const;

  std::span<const GpuSlice> gpu_slices;
  std::span<const ThreadSlice> calls, ranges, marks;
  std::span<const ThreadSlice> operators, modules;  // Only PyTorch's traces have these.
  std::span<const Sync> syncs;
  std::span<const RangeBytes> range_bytes;
  std::span<const CpuSample> samples;
  // These come from polls of running Python threads. Their period is in ns.
  std::span<const CpuSample> python_samples;
  std::span<const SchedTransition> transitions;
  std::span<const StackChange> stack_changes;
  std::span<const CounterPoint> points;  // These are sorted by series, then by time.

  std::vector<UnfinishedLaunch> unfinished;

  std::vector<uint32_t> slot_names;    // Ids in `names`.
  std::vector<uint32_t> slot_devices;  // Indexes into `devices`.
  std::vector<uint32_t> slot_agents;   // For each device slot, the process's number for it.
  std::vector<TaskId> slot_pids;       // For each device slot, that process.
  std::vector<StackId> slot_stacks;    // Slot 0 is for slices without a stack.

  Interner names;
  symbols::Stacks stacks;
  std::vector<TraceDevice> devices;
  std::vector<Series> series;
  std::vector<TraceEvent> events;
  std::vector<Input> inputs;
  std::map<TaskId, size_t> input_by_pid;
  TaskIds task_ids;
  std::map<TaskId, std::string> thread_names;
  std::map<TaskId, ThreadOwner> thread_owners;  // By tid. An import has none.
  std::vector<Rival> rivals = {Rival()};        // Index 0 stands for none.
  TaskId first_polled_process = 0;              // One that runs Python comes before any other.
  std::vector<Interval> lost_times;             // Records were lost during these.
  std::vector<Pause> pauses;
  // The times between the windows in which a worker was profiled. No analysis counts them.
  std::vector<Interval> between_windows;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  Warnings warnings;
  Interval extent = {UINT64_MAX, 0};
  uint64_t perf_clock_offset = 0;  // The trace's clock minus perf's clock in the first file.
  uint64_t unwound_stacks = 0, truncated_stacks = 0;
  uint64_t repeated_records = 0;  // perf wrote each of these twice, and we read it once.
  bool simulated = false;
  bool whole_range_names = false;

 private:
  std::unique_ptr<TraceStorage> storage_;  // It owns what the spans point to.
};

const char* name_of(OperationKind kind);

// The items that have this key, out of items that are sorted by it. clang 14 cannot compile
// std::ranges::equal_range.
template <class T, class KeyOf>
std::span<const T> equal_range_by(std::span<const T> items, uint32_t key, KeyOf key_of) {
  const T* const end = items.data() + items.size();
  const T* const first = std::partition_point(
      items.data(), end, [&](const T& item) { return std::invoke(key_of, item) < key; });
  return {first, std::partition_point(
                     first, end, [&](const T& item) { return std::invoke(key_of, item) == key; })};
}

}  // namespace weave::timeline
