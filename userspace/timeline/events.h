// The events that a decoder or an importer hands to a Sink while it reads one file.
//
// They are as the file has them: in the file's order, with the ids that the program used, and with
// names and stacks not yet looked up. trace.h has their sorted and resolved counterparts. Times are
// nanoseconds of CLOCK_BOOTTIME, unless a comment says otherwise.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace weave {
struct CallStack;
enum class PolledState : uint8_t;
}  // namespace weave

namespace weave::perfdata {
struct Event;
struct Record;
struct Sample;
struct TaskChange;
struct UnfinishedWork;
}  // namespace weave::perfdata

namespace weave::symbols {
class Stacks;
}

namespace weave::timeline {

// A process can emit both our streams and AMD's, and the two number their ids independently.
enum class StreamFamily : uint8_t { kWeave, kAmd };

// One GPU runtime in one process. Correlation, kernel and agent ids are unique only within it.
struct Emitter {
  uint32_t pid = 0;
  StreamFamily family = StreamFamily::kWeave;

  // Both fields as one number, for use as a key.
  uint64_t key() const { return uint64_t{pid} << 1 | static_cast<uint64_t>(family); }
  static Emitter from_key(uint64_t key) {
    return {static_cast<uint32_t>(key >> 1), static_cast<StreamFamily>(key & 1)};
  }

  auto operator<=>(const Emitter&) const = default;
};

enum class OperationKind : uint8_t { kKernel, kToDevice, kToHost, kOnDevice, kFill, kOtherCopy };

// The memory at the host's end of a copy.
enum class HostMemory : uint8_t { kUnknown, kPageable, kPinned };

// A kernel, copy or fill that a device ran. In a Trace it becomes a GpuSlice.
struct GpuEvent {
  Emitter emitter = {};
  uint64_t correlation = 0;  // The call that launched it has the same id. 0 means none.
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t kernel_id = 0;  // Names::kernel() has its name.
  uint64_t bytes = 0;      // For a kernel, the size of its collective if that is known.
  uint32_t agent = 0;      // The emitter's number for the device. Names::device() identifies it.
  uint32_t queue = 0;
  uint32_t graph_id = 0;  // The runtime's number for the graph that it is a node of, or 0.
  OperationKind kind = OperationKind::kKernel;
  bool in_graph = false;  // The runtime has said that it is a node of a graph.
  HostMemory host_memory = HostMemory::kUnknown;
};

// Who waits for what. The first three are waits of the calling thread.
enum class SyncKind : uint8_t {
  kHostForEvent,
  kHostForQueue,
  kHostForDevice,
  kQueueForEvent,
  kQueueForOutside,  // For a host function, or for another process.
};

// A place in a queue: the time of one call. With kNoQueue, it is exactly that call's work.
struct QueuePoint {
  static constexpr uint32_t kNoQueue = UINT32_MAX;

  uint64_t correlation = 0;
  uint32_t agent = 0;
  uint32_t queue = kNoQueue;
};

// The first work from `waiting` on must wait for the last work up to `awaited`. A Trace keeps these
// as they are, apart from the pid, and sorts them by emitter and then by the call that asked.
struct Sync {
  Emitter emitter = {};
  QueuePoint waiting = {}, awaited = {};
  SyncKind kind = SyncKind::kQueueForEvent;

  bool operator<(const Sync& other) const {
    if (emitter != other.emitter) return emitter < other.emitter;
    return waiting.correlation < other.waiting.correlation;
  }
};

// The size of the collective that a range stands for. A Trace keeps these as they are, apart from
// their pid and time, and sorts them by those.
struct RangeBytes {
  uint32_t pid = 0;
  uint64_t range_start = 0;
  uint64_t bytes = 0;

  bool operator<(const RangeBytes& other) const {
    return pid != other.pid ? pid < other.pid : range_start < other.range_start;
  }
};

// A call into a GPU runtime. In a Trace it becomes a ThreadSlice.
struct ApiCall {
  Emitter emitter = {};
  uint32_t tid = 0;
  uint64_t correlation = 0;
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view name = {};
  bool waits = false;                        // The call makes device work wait for other work.
  const perfdata::Sample* sample = nullptr;  // It is set only if the sample has the call's stack.
  uint32_t stack_id = 0;                     // If it is not 0, a StackDefinition has the stack.
};

// Says what a process means by a stack id. It may come before or after the events that use it.
struct StackDefinition {
  uint32_t pid = 0;
  uint32_t id = 0;
  uint64_t perf_time = 0;  // The addresses are those of the process's maps at this time.
  const CallStack* stack = nullptr;
};

// Says what a process's stacks mean by a frame id. It too may come at any time.
struct FrameDefinition {
  uint32_t pid = 0;
  uint32_t id = 0;
  uint32_t kind = 0;  // A weave_frame_kind.
  std::string_view function = {}, file = {};
  uint32_t line = 0, first_line = 0;
};

// A named stretch of a thread's time, or an instant. In a Trace it becomes a ThreadSlice.
struct Range {
  uint32_t pid = 0;
  uint32_t tid = 0;  // A range may end on another thread than it began on. This is where it ended.
  uint64_t start = 0;
  uint64_t end = 0;
  std::string_view name = {};
};

// One instance of one counter, such as the bytes that eth0 received.
struct Series {
  std::string pmu = {};  // It is empty for a program's own counters.
  std::string name = {};
  std::string instance = {};
  std::string unit = {};
  bool gauge = false;
  bool simulated = false;
  // Only the sources that `record` samples have this. It is an ifindex, a disk's number or a pid.
  std::optional<uint32_t> device = {};
  bool of_process = false;  // `device` is a pid.
  std::string host = {};
  // Each point is the value for one kernel, which ran from the point's `since` to its `time`.
  bool per_dispatch = false;
};

// One reading of a series. A Trace keeps these as they are, apart from their time and series.
struct CounterPoint {
  // Points of the same time sort in this order. A gap starts at the time of the last reading, so
  // it must come after that.
  enum class Kind : uint32_t {
    kBaseline,  // Readings start here, or start again after a gap.
    kReading,
    kIncrease,  // Only `increase` is known, and no running total.
    kGap,       // Readings stop here.
  };

  long double value = 0;  // A running total, or a gauge's level, in the series' unit.
  long double increase = 0;
  uint64_t time = 0;
  uint32_t series = 0;
  Kind kind = Kind::kReading;
  // The recorder leaves out readings that repeat a value. If this is later than the previous point,
  // that point's value held until then.
  uint64_t since = 0;

  bool operator<(const CounterPoint& other) const {
    if (series != other.series) return series < other.series;
    return time != other.time ? time < other.time : kind < other.kind;
  }
};

// A time during which the user had paused the recording.
struct Pause {
  uint64_t start;
  std::optional<uint64_t> end;  // It has none if the recording was never resumed.
};

// What the scheduler did to a thread. Transitions of the same time sort in this order.
enum class SchedKind : uint8_t {
  kBorn,
  kAboutToSleep,  // From the sched_switch tracepoint, which has the stack.
  kSleep,         // From the switch record, which follows the tracepoint and has no stack.
  kPreempted,
  kWakeup,
  kSwitchIn,
  kExited,
};

// What the CPU was running when it woke a thread.
enum class WakeContext : uint8_t { kTask, kSoftInterrupt, kInterrupt };

// The next three events are timed by perf's clock, as task changes are. The scheduler's tracepoints
// name threads by their "kernel tid", which is the id in the initial pid namespace. If perf ran in
// another namespace, that differs from the tid in its samples.

// A sample of a CPU event, such as cpu-clock or cycles. In a Trace it becomes a CpuSample.
struct SampleEvent {
  uint64_t time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t period = 0;
  const perfdata::Sample* sample = nullptr;
  uint32_t stack_id = 0;  // An import gives this in place of a sample.
  uint16_t event = 0;     // An index into Recording::events.
};

// A thread got a CPU or left it, or began or ended. In a Trace it becomes a SchedTransition.
struct SwitchEvent {
  uint64_t time = 0;
  uint32_t tid = 0;
  bool is_kernel_tid = false;
  SchedKind kind = SchedKind::kSwitchIn;    // It is never kWakeup.
  uint32_t parent_pid = 0, parent_tid = 0;  // See SchedTransition::waker_pid.
  const perfdata::Sample* sample = nullptr;
  uint32_t stack_id = 0;  // An import gives this in place of a sample.
};

// One thread woke another. In a Trace it becomes a SchedTransition of the thread that was woken.
struct WakeupEvent {
  uint64_t time = 0;
  uint32_t woken_kernel_tid = 0;
  uint32_t waker_pid = 0;
  uint32_t waker_tid = 0;
  WakeContext context = WakeContext::kTask;
  const perfdata::Sample* sample = nullptr;
};

// A thread was off its CPU. In a Trace it becomes up to three SchedTransitions. A time is 0 if it
// lies outside the recording, and so is `wakeup` if the thread was preempted.
struct ThreadWait {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t start = 0;
  uint64_t wakeup = 0;
  uint64_t end = 0;
  bool slept = false;
  WakeContext context = WakeContext::kTask;
  uint32_t waker_pid = 0;
  uint32_t waker_tid = 0;
  uint32_t stack_id = 0;  // Both stacks are defined under `pid`.
  uint32_t waker_stack_id = 0;
  // What kept it from a CPU while it could have run. The name is empty if that is unknown.
  bool was_throttled = false;
  uint32_t rival_pid = 0, rival_tid = 0;
  std::string_view rival_name = {};
};

// The recorder looked at what a thread was doing. See poll_join.h.
struct ThreadPoll {
  uint32_t pid = 0;
  uint32_t tid = 0;
  uint64_t time = 0;
  uint32_t interval_ns = 0;
  PolledState state = {};
  uint32_t stack_id = 0;
  uint32_t gil_holder_tid = 0;
};

// Gets the events in the order of the file. That is not the order of time: device records come
// late, and AMD's emitter sends everything at exit. Views and pointers in an event are valid only
// during the call.
class Sink {
 public:
  virtual ~Sink() = default;

  // Comes before any event. `wall_offset` is the wall clock minus the file's, if that is known.
  virtual void begin_input(const std::string& /*host*/, std::optional<uint64_t> /*wall_offset*/) {}
  // Comes before the events that are decoded from this sample.
  virtual void begin_sample(const perfdata::Record& /*record*/, const perfdata::Event& /*event*/) {}

  virtual void gpu_event(const GpuEvent& /*event*/) {}
  virtual void unfinished_work(const perfdata::UnfinishedWork& /*work*/) {}
  virtual void api_call(const ApiCall& /*call*/) {}
  virtual void sync(const Sync& /*sync*/) {}
  virtual void range_bytes(const RangeBytes& /*size*/) {}
  virtual void range(const Range& /*range*/) {}
  virtual void mark(const Range& /*mark*/) {}
  // Some imports have no stacks, and give the time that each call of a function lasted instead.
  virtual void function_call(const Range& /*call*/) {}
  // A call of a framework's operator, and of one of a model's modules. Both are function calls too.
  virtual void operator_call(const Range& /*call*/) {}
  virtual void module_call(const Range& /*call*/) {}
  // Comes before an import's events. Their stack ids are those of these stacks.
  virtual void imported_stacks(const symbols::Stacks& /*stacks*/) {}
  virtual void counter_point(const CounterPoint& /*point*/) {}
  virtual void cpu_sample(const SampleEvent& /*event*/) {}
  virtual void context_switch(const SwitchEvent& /*event*/) {}
  virtual void wakeup(const WakeupEvent& /*event*/) {}
  virtual void thread_wait(const ThreadWait& /*wait*/) {}
  virtual void thread_poll(const ThreadPoll& /*poll*/) {}
  virtual void stack_definition(const StackDefinition& /*definition*/) {}
  virtual void frame_definition(const FrameDefinition& /*definition*/) {}
  virtual void task_change(const perfdata::TaskChange& /*change*/) {}
};

}  // namespace weave::timeline
