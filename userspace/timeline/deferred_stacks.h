// The stacks of one recording that have yet to be unwound and named.
//
// A stack must be unwound with the memory maps that its process had at that time, but perf writes
// its rings one after another, out of time order. So the samples are remembered while the file is
// read, and are unwound in the order of time afterwards.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/flat_map.h"
#include "base/spill_sorter.h"
#include "base/stack_records.h"
#include "perfdata/side_file.h"
#include "perfdata/tasks.h"
#include "symbols/search.h"
#include "timeline/hosts.h"
#include "timeline/trace.h"

namespace weave::timeline {

class DeferredStacks {
 public:
  DeferredStacks(const perfdata::Reader& reader, Trace& trace);
  ~DeferredStacks();

  void add_task_change(const perfdata::TaskChange& change);
  // Returns the slot in Trace::slot_stacks that will get the sample's stack.
  uint32_t add_sample(const perfdata::Record& record, const perfdata::Event& event, uint64_t time);

  // Returns the slot that will get the stack that the process calls by this id, or 0 for the id 0.
  uint32_t slot_for_id(uint32_t pid, uint32_t id);
  void add_definition(const StackDefinition& definition);
  void add_definition(const FrameDefinition& definition);
  // These return how many ids of stacks, and of frames, have been used and never defined.
  uint64_t undefined_ids() const;
  uint64_t undefined_frames() const;

  // Fills the slots. It also adds to the trace the other things that need the machine's symbols or
  // tasks: the names of threads, and the side file's wake-ups with their kernel stacks.
  void unwind(const symbols::Search& search, Hosts::Place place, TraceStorage& storage);

 private:
  struct PendingSample {
    uint64_t time;
    const std::byte* body;  // It is null if the record had to be copied.
    uint64_t copy_offset;
    uint32_t slot;
    uint32_t event;
    uint16_t size;
    bool in_kernel;

    bool operator<(const PendingSample& other) const { return time < other.time; }
  };

  struct DefinedStack {
    uint32_t pid;
    uint32_t slot;
    CallStack stack;
  };

  uint32_t new_slot();

  const perfdata::Reader& reader_;
  Trace& trace_;
  SpillSorter<PendingSample> pending_;
  FlatMap<uint32_t> slot_by_id_;                   // The keys are a pid and a stack id.
  std::multimap<uint64_t, DefinedStack> defined_;  // By time.
  std::map<std::pair<uint32_t, uint32_t>, symbols::Frame> frames_;  // By pid and id.
  std::vector<perfdata::TaskChange> task_changes_;
  // Records from a pipe or a compressed file do not stay in memory, so they are copied to here.
  Fd copies_;
  uint64_t copies_size_ = 0;
};

}  // namespace weave::timeline
