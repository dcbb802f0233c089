#include "adapters/cuda/stuck_work.h"

namespace weave::cuda {
namespace {

uint64_t bit_of(uint32_t device) { return uint64_t{1} << device % 64; }

adapters::UnfinishedLaunches::Key key_of(uint64_t correlation) {
  return {.number = correlation, .correlation = correlation};
}

}  // namespace

// A context never changes its device, so each thread remembers the last answer.
uint32_t StuckWork::device_of(const CUpti_CallbackData& call) const {
  struct Known {
    CUcontext context;
    uint32_t context_id, device;
  };
  thread_local Known known{};
  if (known.context != call.context || known.context_id != call.contextUid) {
    known = {.context = call.context, .context_id = call.contextUid, .device = WEAVE_NO_AGENT};
    cupti_.cuptiGetDeviceId(call.context, &known.device);
  }
  return known.device;
}

// The entry is made only now, because a call that is still compiling its kernel has launched
// nothing.
void StuckWork::note_launch(const CUpti_CallbackData& call, const weave_api_record& record,
                            bool is_graph) {
  const adapters::UnfinishedLaunches& table = sender_.unfinished_launches();
  const uint64_t correlation = record.correlation_id;
  // A launch that was captured into a graph was never expected.
  if (!table.has_table() || !launches_.is_expected(correlation)) return;
  if (!has_launched_.load(std::memory_order_relaxed)) has_launched_ = true;
  if (is_graph && !has_launched_graphs_.load(std::memory_order_relaxed))
    has_launched_graphs_ = true;
  const uint32_t device = device_of(call);
  if (device == WEAVE_NO_AGENT) return;
  sender_.define_device(device);
  const bool has_name = !is_graph && call.symbolName != nullptr;
  table.add(key_of(correlation),
            {.time = record.end_ts,
             .kernel_id = has_name ? sender_.kernel_id_of_symbol(call.symbolName) : 0,
             .agent = device,
             .stack_id = record.flags >> WEAVE_API_STACK_ID_SHIFT,
             .flags = Slot::kOfCuda | Slot::kMayHaveFinished | (is_graph ? Slot::kGraph : 0)});
  // Its record may have come meanwhile, and have found no entry to remove.
  if (!is_graph && !launches_.is_expected(correlation)) remove(correlation);
}

void StuckWork::remove(uint64_t correlation) {
  const Slot* slot = sender_.unfinished_launches().find(key_of(correlation));
  if (slot != nullptr && (slot->flags & Slot::kOfCuda) != 0)
    sender_.unfinished_launches().remove(key_of(correlation));
}

// Nothing says how many records a graph has. Records lie in the order of their launches, so a graph
// has finished when its own are followed by that of another launch.
void StuckWork::note_finished(uint64_t correlation, bool is_in_graph, uint32_t device,
                              uint64_t end) {
  if (!is_in_graph) remove(correlation);
  if (const uint64_t open = is_in_graph ? correlation : 0; open != open_graph_) {
    if (const uint64_t ended = open_graph_.exchange(open); ended != 0) remove(ended);
  }
  if ((given_up_devices_ & bit_of(device)) != 0 && end > flushed_at_) count_given_up(device);
}

bool StuckWork::keeps_untimed(uint64_t correlation) {
  if (!is_flushing_) return false;
  uint64_t graph = correlation;
  open_graph_.compare_exchange_strong(graph, 0);
  Slot* slot = sender_.unfinished_launches().find(key_of(correlation));
  if (slot != nullptr) slot->flags &= ~Slot::kMayHaveFinished;
  return slot != nullptr;
}

void StuckWork::note_synchronized(const CUpti_CallbackData& call) {
  if (given_up_devices_ == 0) return;
  const uint32_t device = device_of(call);
  if ((given_up_devices_ & bit_of(device)) != 0) count_given_up(device);
}

// The device has moved on, so the work that the forced flush gave up is taken to have ended.
void StuckWork::count_given_up(uint32_t device) {
  if ((given_up_devices_.fetch_and(~bit_of(device)) & bit_of(device)) == 0) return;
  uint64_t count = 0;
  sender_.unfinished_launches().for_each(Slot::kOfCuda, [&](Slot& slot, uint64_t /*time*/) {
    if ((slot.flags & Slot::kGivenUp) == 0 || bit_of(slot.agent) != bit_of(device)) return;
    launches_.settle(slot.correlation, (slot.flags & Slot::kGraph) == 0);
    slot.launched_at = Slot::kFree;
    ++count;
  });
  if (count != 0)
    sender_.add_dropped("kernels and copies", "given up to find which work was stuck", count);
}

// This is how the last graph leaves the table, and one that is empty and so has no record.
void StuckWork::note_delivered_until(uint64_t time) {
  if (!has_launched_graphs_) return;
  sender_.unfinished_launches().for_each(Slot::kOfCuda, [&](Slot& slot, uint64_t launched_at) {
    if ((slot.flags & (Slot::kGraph | Slot::kGivenUp)) == Slot::kGraph && launched_at < time)
      slot.launched_at = Slot::kFree;
  });
}

bool StuckWork::is_asked() {
  if (!has_launched_) return false;
  const emit::LaunchTable& table = sender_.unfinished_launches().table();
  question_ = table.questions;
  return question_ != table.answers;
}

void StuckWork::answer() { sender_.unfinished_launches().table().answers = question_; }

void StuckWork::before_forced_flush() {
  flushed_at_ = now_ns();
  is_flushing_ = true;
}

// Reading a buffer stops at its first unfinished record, so only the oldest launch is known to be
// unfinished. Later ones may have ended on other streams.
void StuckWork::after_forced_flush() {
  is_flushing_ = false;
  Slot* oldest = nullptr;
  uint64_t oldest_time = flushed_at_, count = 0;
  sender_.unfinished_launches().for_each(Slot::kOfCuda, [&](Slot& slot, uint64_t launched_at) {
    if (launched_at >= flushed_at_ || (slot.flags.fetch_or(Slot::kGivenUp) & Slot::kGivenUp) != 0)
      return;
    given_up_devices_ |= bit_of(slot.agent);
    ++count;
    if (launched_at >= oldest_time) return;
    oldest = &slot;
    oldest_time = launched_at;
  });
  // After a graph's records, the one that stopped the reading may be the next launch's.
  const uint64_t open_graph = open_graph_.exchange(0);
  if (oldest != nullptr && (count == 1 || oldest->correlation != open_graph))
    oldest->flags &= ~Slot::kMayHaveFinished;
}

void StuckWork::forget_all() {
  if (has_launched_) sender_.unfinished_launches().remove_all(Slot::kOfCuda);
  given_up_devices_ = 0;
}

}  // namespace weave::cuda
