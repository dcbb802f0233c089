// All the events of one or more recordings, in order, on one clock, with names and stacks resolved.
// Large lists lie in scratch files, so memory stays bounded however late a record came.
#pragma once

#include <functional>

#include "base/interner.h"
#include "base/spill_sorter.h"
#include "symbols/stacks.h"
#include "timeline/recording.h"

namespace weave::timeline {

using symbols::kNoStack;
using symbols::StackId;

// Ids of tasks hold their host's index above these bits.
inline constexpr int kPidBits = 22;
constexpr uint32_t shown_id(uint32_t id) { return id & ((1U << kPidBits) - 1); }

struct Work {
  uint64_t start, end, correlation, bytes;
  uint32_t pid;
  uint32_t kernel;  // See Trace::name_of().
  uint32_t agent;   // See Trace::device_of().
  uint32_t queue;
  OperationKind kind;
  uint32_t amd;

  bool operator<(const Work& other) const { return start < other.start; }
};

// An API call, a range or a mark. By thread, and then outer before inner.
struct Span {
  uint64_t start, end, correlation;
  uint32_t pid, tid;
  uint32_t name;
  uint32_t slot;  // See Trace::stack_of().
  bool amd, waits;

  bool operator<(const Span& other) const {
    return std::tie(tid, start, other.end) < std::tie(other.tid, other.start, end);
  }
};

// A sample, a switch, or a wake-up under the thread that was woken.
struct Moment {
  uint64_t time;
  uint64_t value;  // A sample's period; the waker's pid << 32 | tid.
  uint32_t pid, tid;
  StackId stack;  // Of a wake-up, the waker's.
  ThreadEvent::Kind kind;
  ThreadEvent::Context context;
  uint16_t event;

  bool operator<(const Moment& other) const {
    return std::tie(tid, time, kind) < std::tie(other.tid, other.time, other.kind);
  }
};

// A gap starts at the time of the last reading, and so must sort after it.
struct Point : CounterPoint {
  bool operator<(const Point& other) const {
    return std::tie(series, time, kind) < std::tie(other.series, other.time, other.kind);
  }
};

struct Interval {
  uint64_t start, end;

  auto operator<=>(const Interval&) const = default;
};

struct TraceDevice {
  uint32_t id;  // The number that its program gave it, unless another on its host has that.
  std::string host, name, identity;
};

struct TraceEvent : perfdata::EventCount {
  uint64_t sample_ns = 0;  // The CPU time that a sample stands for; 0 if it does not sample time.
};

struct Input {
  std::string file, host;
  std::optional<uint32_t> rank;
  std::set<uint32_t> pids;
  bool imported = false;
};

struct TraceOptions {
  std::vector<std::string> files;
  std::string symfs = {};
};

class Trace {
 public:
  // Throws Error.
  explicit Trace(const TraceOptions& options);
  // From events that `feed` gives to the sink.
  explicit Trace(const std::function<Recording(Sink&)>& feed);
  ~Trace();

  std::span<const Work> works;
  std::span<const Span> calls, ranges, marks;
  std::span<const Moment> samples, switches;
  std::span<const Moment> contexts;  // From an import: each stack holds until the thread's next.
  std::span<const Point> points;

  Interner names;
  symbols::Stacks stacks;
  std::vector<TraceDevice> devices;
  std::vector<Series> series;
  std::vector<TraceEvent> events;
  std::vector<Input> inputs;
  std::map<uint32_t, std::string> thread_names;
  std::vector<Interval> lost_times;
  std::vector<Pause> pauses;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  Warnings warnings;
  Interval extent = {UINT64_MAX, 0};
  uint64_t perf_clock_offset = 0;  // Ours minus that of the first file's perf.
  uint64_t unwound_stacks = 0, truncated_stacks = 0;
  bool simulated = false;

  uint32_t name_of(const Work& work) const { return kernel_names_[work.kernel]; }
  uint32_t device_of(const Work& work) const { return agent_devices_[work.agent]; }
  StackId stack_of(const Span& call) const { return slot_stacks_[call.slot]; }

  // The call that launched it, or null. Quick for works taken in order.
  const Span* launch_of(const Work& work) const;

 private:
  friend class Loader;
  struct Launch {
    uint64_t correlation;
    uint32_t emitter;
    uint32_t call;

    bool operator<(const Launch& other) const {
      return std::tie(emitter, correlation) < std::tie(other.emitter, other.correlation);
    }
  };
  static constexpr size_t kLargeList = 1 << 20;

  void finish();

  SpillSorter<Work> work_list_{kLargeList};
  SpillSorter<Span> call_list_{kLargeList}, range_list_, mark_list_;
  SpillSorter<Moment> sample_list_, switch_list_, context_list_;
  SpillSorter<Point> point_list_;
  SpillSorter<Launch> launch_list_;
  std::span<const Launch> launches_;
  std::vector<uint32_t> kernel_names_, agent_devices_;
  std::vector<StackId> slot_stacks_ = {kNoStack};
};

const char* name_of(OperationKind kind);

// Of items that are sorted by that key. clang 14 cannot compile std::ranges::equal_range.
template <class T>
std::span<const T> part_with(std::span<const T> all, uint32_t key, auto key_of) {
  return {std::ranges::lower_bound(all, key, {}, key_of),
          std::ranges::upper_bound(all, key, {}, key_of)};
}

}  // namespace weave::timeline
