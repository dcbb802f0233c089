// Adds the events of one input to a trace.
#pragma once

#include "base/flat_map.h"
#include "timeline/deferred_stacks.h"
#include "timeline/poll_join.h"
#include "timeline/recent_names.h"
#include "timeline/spill_list.h"
#include "timeline/trace_builder.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {

// Hands out the slots of one of the trace's tables, one for each distinct key.
class SlotAllocator {
 public:
  using Key = FlatMap<uint32_t>::Key;
  struct Entry {
    Key key;
    uint32_t slot;
  };

  explicit SlotAllocator(std::vector<uint32_t>& table) : table_(table) {}

  uint32_t slot_for(Key key) {
    uint32_t& slot_plus_one = slots_[key];
    if (slot_plus_one == 0) {
      table_.push_back(0);
      slot_plus_one = static_cast<uint32_t>(table_.size());
    }
    return slot_plus_one - 1;
  }

  std::vector<Entry> entries() const {
    std::vector<Entry> entries;
    for (const auto& [key, slot_plus_one] : slots_.entries())
      entries.push_back({key, slot_plus_one - 1});
    return entries;
  }

 private:
  std::vector<uint32_t>& table_;
  FlatMap<uint32_t> slots_;
};

// Slices go straight to the storage. What needs the whole file waits for
// finish(): names, devices, and the events that are timed by perf's clock.
class Loader final : public Sink {
 public:
  // `stacks` is null unless the input is one of perf's recordings.
  Loader(const std::string& file, Trace& trace, TraceStorage& storage, Merge& merge,
         DeferredStacks* stacks, const Worker& worker = {})
      : file_(file),
        trace_(trace),
        storage_(storage),
        merge_(merge),
        stacks_(stacks),
        worker_(worker) {}

  void begin_input(const std::string& host, std::optional<uint64_t> wall_offset) override;
  void imported_stacks(const symbols::Stacks& stacks) override;
  void begin_sample(const perfdata::Record& record, const perfdata::Event& event) override {
    record_ = &record;
    event_ = &event;
  }
  void gpu_event(const GpuEvent& event) override;
  void unfinished_work(const perfdata::UnfinishedWork& work) override;
  void api_call(const ApiCall& call) override;
  void sync(const Sync& sync) override;
  void range_bytes(const RangeBytes& size) override;
  void range(const Range& range) override;
  void mark(const Range& mark) override { storage_.add_mark(slice_of(mark)); }
  void function_call(const Range& call) override { storage_.add_function_call(slice_of(call)); }
  void operator_call(const Range& call) override;
  void module_call(const Range& call) override;
  void counter_point(const CounterPoint& point) override;
  void cpu_sample(const SampleEvent& event) override;
  void context_switch(const SwitchEvent& event) override;
  void wakeup(const WakeupEvent& event) override;
  void thread_wait(const ThreadWait& wait) override;
  void thread_poll(const ThreadPoll& poll) override;
  void stack_definition(const StackDefinition& definition) override {
    if (stacks_ != nullptr) stacks_->add_definition(definition);
  }
  void frame_definition(const FrameDefinition& definition) override {
    if (stacks_ != nullptr) stacks_->add_definition(definition);
  }
  void task_change(const perfdata::TaskChange& change) override;

  uint64_t imported_backtraces() const { return imported_backtraces_; }
  Hosts::Place place() const { return place_; }
  void finish(Recording recording, const std::string& name);

 private:
  // A copy has no kernel id and is named after its kind. Its key has this in place of an emitter.
  static constexpr uint64_t kNamedByKind = UINT64_MAX;

  struct PendingSample {
    uint64_t perf_time;
    uint64_t period;
    uint32_t pid, tid;
    uint32_t stack_slot;
    uint16_t event;
  };
  struct PendingTransition {
    uint64_t time = 0;
    bool is_perf_time = true;
    uint32_t tid = 0;
    bool is_kernel_tid = false;
    SchedKind kind = SchedKind::kSwitchIn;
    WakeContext context = WakeContext::kTask;
    TaskId waker_pid = 0, waker_tid = 0;
    uint32_t rival = 0;
    uint32_t stack_slot = 0;
  };
  struct PendingPoll {
    Poll poll;
    uint32_t stack_slot;
  };
  struct PendingWork {
    perfdata::UnfinishedWork work;
    uint32_t stack_slot;

    Emitter emitter() const {
      return {work.pid, work.is_of_amd != 0 ? StreamFamily::kAmd : StreamFamily::kWeave};
    }
  };

  TaskId task(uint32_t id) const { return trace_.task_ids.of(place_.index, id); }
  TaskId task_or_none(uint32_t id) const { return id != 0 ? task(id) : 0; }
  uint64_t place_time(uint64_t boottime);
  void add_process(uint32_t pid);
  void add_thread(TaskId pid, TaskId tid);
  ThreadSlice slice_of(const Range& range);
  uint32_t stack_slot_for(const perfdata::Sample* sample, uint32_t imported_stack = 0);
  uint32_t rival_of(const ThreadWait& wait);

  void add_polls(PollJoin& join);
  void add_pending_events(const Recording& recording);
  void fill_name_slots(Recording& recording);
  // Returns the number of each GPU that has had work, finished or not.
  std::vector<TracedGpu> fill_device_slots(Recording& recording);
  void add_unfinished(const Recording& recording, std::span<const TracedGpu> gpus);
  uint32_t find_or_add_device(const std::string& host, const DeviceIdentity& device, uint32_t id);
  void add_file_facts(Recording& recording);
  void add_input(const Recording& recording, const std::string& name);

  const std::string& file_;
  Trace& trace_;
  TraceStorage& storage_;
  Merge& merge_;
  DeferredStacks* stacks_;
  Worker worker_;
  uint32_t first_imported_slot_ = 0;
  uint64_t imported_backtraces_ = 0;
  Hosts::Place place_{};

  // The sample that is being decoded.
  const perfdata::Record* record_ = nullptr;
  const perfdata::Event* event_ = nullptr;

  // Neighbouring slices tend to share their name and process, so these save most look-ups.
  RecentNames recent_names_{trace_.names};
  std::optional<uint32_t> last_pid_;

  SlotAllocator name_slots_{trace_.slot_names};      // The keys are an emitter and a kernel id.
  SlotAllocator device_slots_{trace_.slot_devices};  // The keys are an emitter and an agent.
  std::set<TaskId> pids_;
  SpillList<PendingSample> samples_;
  SpillList<PendingTransition> transitions_;
  SpillList<PendingPoll> polls_;
  std::vector<PendingWork> unfinished_;
  std::map<Rival, uint32_t> rival_indexes_;
  Interval extent_ = {UINT64_MAX, 0};
};

}  // namespace weave::timeline
