// The long lists behind a Trace. All their sorters are compiled in one file, because each is slow
// to instantiate.
#pragma once

#include <memory>

#include "base/spill_sorter.h"
#include "timeline/launch_index.h"
#include "timeline/trace.h"

namespace weave::timeline {

class TraceStorage {
 public:
  TraceStorage();
  ~TraceStorage();

  void add_gpu_slice(const GpuSlice& slice) { gpu_slices_.add(slice); }
  template <class Make>
  void add_call(Make make) {
    calls_.add_made_by(make);
  }
  void add_range(const ThreadSlice& range);
  void add_mark(const ThreadSlice& mark);
  void add_operator(const ThreadSlice& call);
  void add_module(const ThreadSlice& call);
  void add_sync(const Sync& sync);
  void add_range_bytes(const RangeBytes& size);
  void add_sample(const CpuSample& sample);
  void add_python_sample(const CpuSample& sample);
  void add_transition(const SchedTransition& transition);
  void add_stack_change(const StackChange& change);
  void add_point(const CounterPoint& point);

  // An import's function calls are kept only until they have been turned into stack changes.
  void add_function_call(const ThreadSlice& call);
  void drain_function_calls(const std::function<void(const ThreadSlice&)>& visit);

  // Sorts the lists, and points the trace's spans at them. Nothing may be added afterwards.
  void sort_into(Trace& trace);

  const LaunchIndex& launches() const { return launches_; }

 private:
  struct Lists;

  // The two longest lists keep more items in memory than the default. They are not among the
  // Lists, so that adding to them is inlined.
  static constexpr size_t kLongListItems = 1 << 20;
  SpillSorter<GpuSlice> gpu_slices_{kLongListItems};
  SpillSorter<ThreadSlice> calls_{kLongListItems};
  std::unique_ptr<Lists> lists_;
  LaunchIndex launches_;
};

}  // namespace weave::timeline
