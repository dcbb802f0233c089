#include "timeline/deferred_stacks.h"

#include <set>

#include "base/progress.h"
#include "symbols/unwinder.h"
#include "timeline/trace_storage.h"

namespace weave::timeline {
namespace {

constexpr const char* kCopiesName = "the copy of the stacks in $TMPDIR";

}  // namespace

DeferredStacks::DeferredStacks(const perfdata::Reader& reader, Trace& trace)
    : reader_(reader), trace_(trace) {}

DeferredStacks::~DeferredStacks() = default;

void DeferredStacks::add_task_change(const perfdata::TaskChange& change) {
  task_changes_.push_back(change);
}

uint32_t DeferredStacks::new_slot() {
  trace_.slot_stacks.push_back(kNoStack);
  return static_cast<uint32_t>(trace_.slot_stacks.size() - 1);
}

uint32_t DeferredStacks::slot_for_id(uint32_t pid, uint32_t id) {
  if (id == 0) return 0;
  uint32_t& slot = slot_by_id_[{pid, id}];
  if (slot == 0) slot = new_slot();
  return slot;
}

void DeferredStacks::add_definition(const StackDefinition& definition) {
  const uint32_t slot = slot_for_id(definition.pid, definition.id);
  if (slot != 0)
    defined_.emplace(definition.perf_time, DefinedStack{definition.pid, slot, *definition.stack});
}

void DeferredStacks::add_definition(const FrameDefinition& definition) {
  using Kind = symbols::Frame::Kind;
  symbols::Frame frame = {.function = std::string(definition.function),
                          .file = std::string(definition.file),
                          .kind = Kind::kPython,
                          .line = definition.line,
                          .first_line = definition.first_line};
  if (definition.kind == WEAVE_FRAME_KERNEL) {
    frame = {.function = frame.function, .file = "[kernel]", .kind = Kind::kKernel};
  } else if (definition.kind == WEAVE_FRAME_GC) {
    frame = {.function = "[garbage collection]", .file = "", .kind = Kind::kGarbageCollection};
  }
  frames_.try_emplace({definition.pid, definition.id}, std::move(frame));
}

uint64_t DeferredStacks::undefined_frames() const {
  std::set<std::pair<uint32_t, uint32_t>> undefined;
  for (const auto& [time, defined] : defined_) {
    for (const uint64_t frame : defined.stack.frames) {
      const std::pair key(defined.pid, frame_id_in(frame));
      if (is_named_frame(frame) && !frames_.contains(key)) undefined.insert(key);
    }
  }
  return undefined.size();
}

uint64_t DeferredStacks::undefined_ids() const {
  return slot_by_id_.entries().size() - defined_.size();
}

uint32_t DeferredStacks::add_sample(const perfdata::Record& record, const perfdata::Event& event,
                                    uint64_t time) {
  const uint32_t slot = new_slot();
  const bool stays_mapped = reader_.is_lasting();
  pending_.add({.time = time,
                .body = stays_mapped ? record.body.data() : nullptr,
                .copy_offset = copies_size_,
                .slot = slot,
                .event = static_cast<uint32_t>(event.index),
                .size = static_cast<uint16_t>(record.body.size()),
                .in_kernel = in_kernel(record)});
  if (!stays_mapped) {
    if (!copies_) copies_ = open_scratch_file();
    write_fully(copies_, record.body, kCopiesName);
    copies_size_ += record.body.size();
  }
  return slot;
}

void DeferredStacks::unwind(const symbols::Search& search, Hosts::Place place,
                            TraceStorage& storage) {
  const perfdata::Metadata& meta = reader_.meta();
  symbols::Machine machine(meta, std::move(task_changes_), search);
  symbols::Unwinder unwinder(machine, meta.arch, trace_.stacks);
  for (auto& [key, frame] : frames_) unwinder.define_frame(key.first, key.second, std::move(frame));
  const Mapping copies = copies_ ? Mapping(copies_, kCopiesName) : Mapping();

  auto next_defined = defined_.begin();
  const auto advance_to = [&](uint64_t time) {
    for (; next_defined != defined_.end() && next_defined->first <= time; ++next_defined) {
      machine.advance_to(next_defined->first);
      const DefinedStack& defined = next_defined->second;
      trace_.slot_stacks[defined.slot] = unwinder.stack_of(defined.pid, defined.stack);
    }
    machine.advance_to(time);
  };

  const std::span<const PendingSample> all = pending_.sorted();
  Progress::begin("unwinding stacks", all.size());
  perfdata::Sample sample;
  for (const PendingSample& pending : all) {
    Progress::reach(static_cast<uint64_t>(&pending - all.data()));
    const perf_event_attr& attr = meta.events()[pending.event].attr;
    const std::byte* body =
        pending.body != nullptr ? pending.body : &copies.bytes()[pending.copy_offset];
    parse_sample({body, pending.size}, attr, sample);
    advance_to(pending.time);
    trace_.slot_stacks[pending.slot] = unwinder.stack_of(sample, attr, pending.in_kernel);
  }
  advance_to(UINT64_MAX);

  // These wake-ups came from outside the job, where perf was not looking, so no waker is known.
  search.side->for_each_wakeup([&](const perfdata::OutsideWakeup& wakeup) {
    storage.add_transition({.time = wakeup.time + place.shift,
                            .tid = trace_.task_ids.of(place.index, wakeup.tid),
                            .kind = SchedKind::kWakeup,
                            .context = WakeContext::kInterrupt,
                            .stack = unwinder.kernel_stack(wakeup.stack)});
  });
  for (const auto& [tid, name] : machine.comms()) {
    if (name != nullptr) trace_.thread_names[trace_.task_ids.of(place.index, tid)] = *name;
  }
  machine.explain(trace_.warnings);
  trace_.unwound_stacks += unwinder.unwound();
  trace_.truncated_stacks += unwinder.truncated();
}

}  // namespace weave::timeline
