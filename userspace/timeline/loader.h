#pragma once

#include "symbols/unwinder.h"
#include "timeline/hosts.h"
#include "timeline/trace.h"

namespace weave::timeline {

// Adds one input to a trace. What needs the whole file waits for its end: names, perf's clock, and
// stacks, which must be unwound in the order of time to see the right maps.
class Loader final : Sink {
 public:
  Loader(Trace& trace, Hosts& hosts) : trace_(trace), hosts_(hosts) {}

  void load(const std::string& file, const std::string& symfs);
  void load(const std::function<Recording(Sink&)>& feed);

 private:
  // A sample whose stack is yet to be unwound.
  struct Pending {
    uint64_t time;
    const std::byte* body;  // Null if it had to be copied.
    uint64_t copied_at;
    uint32_t slot;
    uint32_t event;
    uint16_t size;
    bool in_kernel;

    bool operator<(const Pending& other) const { return time < other.time; }
  };
  // On perf's clock, with a slot for its stack.
  struct Raw : Moment {
    bool by_kernel_id;

    bool operator<(const Raw& other) const { return time < other.time; }
  };

  void operation(const Operation& operation) override;
  void api_call(const ApiCall& call) override;
  void range(const Range& range) override { trace_.range_list_.add(span_of(range)); }
  void mark(const Range& mark) override { trace_.mark_list_.add(span_of(mark)); }
  void frame(const Range& span) override { frames_.add(span_of(span)); }
  void counter_point(const CounterPoint& point) override;
  void thread_event(const ThreadEvent& event) override;
  void outside_wakeup(const side::Wakeup& wakeup) override { wakeups_.add({wakeup}); }
  void task_change(const perfdata::TaskChange& change) override { changes_.push_back(change); }
  void enter_sample(const perfdata::Record& record, const perfdata::Event& event) override {
    record_ = &record;
    event_ = &event;
  }

  uint32_t task(uint32_t id) const { return shown_id(id) | place_.index << kPidBits; }
  uint64_t time(uint64_t own);
  Span span_of(const Range& range);
  uint32_t slot_for(const perfdata::Sample& sample);

  void unwind(const perfdata::SideFile& side, const std::string& symfs);
  void add_moments(const Recording& recording);
  void add_contexts();
  void add_names(Recording& recording);
  void finish(Recording recording, Input input);

  struct Wakeup : side::Wakeup {
    bool operator<(const Wakeup& other) const { return time < other.time; }
  };

  Trace& trace_;
  Hosts& hosts_;
  Hosts::Place place_{};
  const perfdata::Reader* reader_ = nullptr;
  const perfdata::Record* record_ = nullptr;
  const perfdata::Event* event_ = nullptr;
  FlatMap<uint32_t> kernels_, agents_;  // One more than their index in the trace.
  std::string last_name_;
  uint32_t last_name_id_ = 0, last_pid_ = 0;
  std::set<uint32_t> pids_;
  SpillSorter<Pending> pending_;
  SpillSorter<Raw> raw_;
  SpillSorter<Span> frames_;
  SpillSorter<Wakeup> wakeups_;
  std::vector<perfdata::TaskChange> changes_;
  Fd copies_;
  uint64_t copied_ = 0;
};

}  // namespace weave::timeline
