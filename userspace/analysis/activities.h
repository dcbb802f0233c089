// Sums what a job did during chosen times, by function and by kernel. It describes a step, a
// straggler and the critical path.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/cause.h"
#include "analysis/place.h"
#include "base/flat_map.h"
#include "timeline/trace.h"

namespace weave::analysis {

class Analyses;
struct IdleSlice;

// The time of one function over all its lines and causes, or that of one kernel or kind of copy.
struct Activity {
  bool is_on_gpu = false;
  Place place = {};  // A function's is its largest line. GPU work has only a name, as `function`.
  Cause cause = Cause::kUnknown;  // A function's largest cause.
  MissingData missing = MissingData::kNothing;
  std::string call = {};  // The GPU runtime's or the communication library's call, if it is in one.
  uint64_t ns = 0;
};

class ActivitySummer {
 public:
  // An import's operators are often too many and too short to say anything, so their time can also
  // go by the innermost range that is less than a whole step.
  enum class Naming : uint8_t { kByFunction, kByRange };

  explicit ActivitySummer(Analyses& analyses, Naming naming = Naming::kByFunction)
      : analyses_(analyses), naming_(naming) {}

  // A weight makes the time count that many times.
  void add_thread(timeline::TaskId tid, timeline::Interval time, double weight = 1);
  void add_work(const timeline::GpuSlice& slice, double ns);
  // Adds the process's work on that GPU, apart from collectives if asked. Returns the busy time.
  uint64_t add_gpu(timeline::TaskId pid, uint32_t device, timeline::Interval time,
                   bool with_collectives, double weight = 1);

  // The largest comes first.
  std::vector<Activity> finish() const;

 private:
  uint32_t range_of(const IdleSlice& slice);

  struct Sum {
    timeline::StackId stack = timeline::kNoStack;
    uint32_t range = 0, call = 0;
    Cause cause = Cause::kUnknown;
    MissingData missing = MissingData::kNothing;
    double ns = 0;
  };

  Analyses& analyses_;
  Naming naming_;
  FlatMap<Sum> on_host_;
  FlatMap<double> on_gpu_;  // By the id of the name.
};

// Returns the activity that has gained the most time over `usual`, with that gain as its time. It
// looks either at GPU work or at the host. The time is 0 if there is none.
Activity largest_excess(std::span<const Activity> activities, std::span<const Activity> usual,
                        bool on_gpu);

}  // namespace weave::analysis
