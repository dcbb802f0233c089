// A recording as typed events. Times are CLOCK_BOOTTIME ns, unless said otherwise.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/side_format.h"
#include "perfdata/sample.h"
#include "perfdata/tasks.h"

namespace weave::timeline {

// The scope of correlation, kernel and agent ids: one GPU runtime in one process.
struct Emitter {
  uint32_t pid;
  uint32_t amd;  // 1 for AMD's streams.

  uint64_t key() const { return uint64_t{pid} << 1 | amd; }
  auto operator<=>(const Emitter&) const = default;
};

enum class OperationKind : uint32_t { kKernel, kToDevice, kToHost, kOnDevice, kFill, kOtherCopy };

// Work that a device did.
struct Operation {
  Emitter emitter;
  uint64_t correlation;  // 0 for none.
  uint64_t start;
  uint64_t end;
  uint64_t kernel_id;
  uint64_t bytes;
  uint32_t agent;
  uint32_t queue;
  OperationKind kind;
};

struct ApiCall {
  Emitter emitter;
  uint32_t tid;
  uint64_t correlation;
  uint64_t start;
  uint64_t end;
  std::string_view name;
  bool waits = false;                        // It makes device work wait for other work.
  const perfdata::Sample* sample = nullptr;  // If that has the call's stack.
};

struct Range {
  uint32_t pid;
  uint32_t tid;  // That ended it.
  uint64_t start;
  uint64_t end;
  std::string_view name;
};

// One instance of one counter.
struct Series {
  std::string pmu;  // Empty for a program's own counters.
  std::string name;
  std::string instance;
  std::string unit;
  bool gauge = false;
  bool simulated = false;
  // Of the sources that `record` samples: an ifindex, a disk's number or a pid, say.
  std::optional<uint32_t> device = {};
  bool of_process = false;
  std::string host = {};
};

struct CounterPoint {
  enum class Kind : uint32_t {
    kBaseline,  // Readings start, or start again.
    kReading,
    kIncrease,  // Has no running total.
    kGap,       // Readings stop.
  };

  long double value;  // In the series' unit: a running total, or a level.
  long double increase;
  uint64_t time;
  uint32_t series;
  Kind kind;
  uint64_t since = 0;  // If later than the point before, that one's value held until then.
};

// Its time is on perf's clock, as are those of task changes.
struct ThreadEvent {
  enum class Kind : uint8_t {
    kSample,
    kBlocked,  // It is about to sleep.
    kOut,      // It left its CPU to sleep.
    kPreempted,
    kWakes,  // It woke another.
    kIn,
  };
  enum class Context : uint8_t { kTask, kSoftInterrupt, kInterrupt };

  Kind kind;
  uint64_t time;
  uint32_t pid;
  uint32_t tid;
  uint64_t value = 0;  // A sample's period, or whom it woke, by the kernel's own id.
  const perfdata::Sample* sample = nullptr;
  Context context = Context::kTask;
  bool by_kernel_id = false;  // `tid` is, which in a pid namespace is another number.
};

// Gets the events in the order of the file, which is not that of time: device records come late,
// and AMD's emitter sends everything at exit.
class Sink {
 public:
  virtual ~Sink() = default;

  virtual void operation(const Operation& /*operation*/) {}
  virtual void api_call(const ApiCall& /*call*/) {}
  virtual void range(const Range& /*range*/) {}
  virtual void mark(const Range& /*mark*/) {}
  // A function's span, in an import that has those in place of stacks.
  virtual void frame(const Range& /*span*/) {}
  virtual void counter_point(const CounterPoint& /*point*/) {}
  virtual void thread_event(const ThreadEvent& /*event*/) {}
  virtual void outside_wakeup(const side::Wakeup& /*wakeup*/) {}
  // Before the events that come of a sample.
  virtual void enter_sample(const perfdata::Record& /*record*/, const perfdata::Event& /*event*/) {}
  virtual void task_change(const perfdata::TaskChange& /*change*/) {}
};

}  // namespace weave::timeline
