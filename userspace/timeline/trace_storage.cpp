#include "timeline/trace_storage.h"

#include "base/background.h"
#include "base/progress.h"
#include "base/spill_sorter.h"

namespace weave::timeline {

struct TraceStorage::Lists {
  SpillSorter<ThreadSlice> ranges, marks, operators, modules, function_calls;
  SpillSorter<Sync> syncs;
  SpillSorter<RangeBytes> range_bytes;
  SpillSorter<CpuSample> samples, python_samples;
  SpillSorter<SchedTransition> transitions;
  SpillSorter<StackChange> stack_changes;
  SpillSorter<CounterPoint> points;
};

TraceStorage::TraceStorage() : lists_(std::make_unique<Lists>()) {}
TraceStorage::~TraceStorage() = default;

void TraceStorage::add_range(const ThreadSlice& range) { lists_->ranges.add(range); }
void TraceStorage::add_mark(const ThreadSlice& mark) { lists_->marks.add(mark); }
void TraceStorage::add_operator(const ThreadSlice& call) { lists_->operators.add(call); }
void TraceStorage::add_module(const ThreadSlice& call) { lists_->modules.add(call); }
void TraceStorage::add_sync(const Sync& sync) { lists_->syncs.add(sync); }
void TraceStorage::add_range_bytes(const RangeBytes& size) { lists_->range_bytes.add(size); }
void TraceStorage::add_sample(const CpuSample& sample) { lists_->samples.add(sample); }
void TraceStorage::add_python_sample(const CpuSample& sample) {
  lists_->python_samples.add(sample);
}
void TraceStorage::add_stack_change(const StackChange& change) {
  lists_->stack_changes.add(change);
}
void TraceStorage::add_point(const CounterPoint& point) { lists_->points.add(point); }
void TraceStorage::add_function_call(const ThreadSlice& call) { lists_->function_calls.add(call); }

void TraceStorage::add_transition(const SchedTransition& transition) {
  lists_->transitions.add(transition);
}

void TraceStorage::drain_function_calls(const std::function<void(const ThreadSlice&)>& visit) {
  lists_->function_calls.drain(visit);
}

void TraceStorage::sort_into(Trace& trace) {
  Progress::begin("sorting");
  Background calls;
  calls.start([&] {
    trace.calls = calls_.sorted();
    launches_.build(trace.calls);
  });
  trace.gpu_slices = gpu_slices_.sorted();
  trace.ranges = lists_->ranges.sorted();
  trace.marks = lists_->marks.sorted();
  trace.operators = lists_->operators.sorted();
  trace.modules = lists_->modules.sorted();
  trace.syncs = lists_->syncs.sorted();
  trace.range_bytes = lists_->range_bytes.sorted();
  trace.samples = lists_->samples.sorted();
  trace.python_samples = lists_->python_samples.sorted();
  trace.transitions = lists_->transitions.sorted();
  trace.stack_changes = lists_->stack_changes.sorted();
  trace.points = lists_->points.sorted();
  calls.wait();
}

}  // namespace weave::timeline
