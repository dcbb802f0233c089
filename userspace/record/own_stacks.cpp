#include "record/own_stacks.h"

#include <utility>

#include "record/recording_file.h"
#include "record/stack_resolver.h"

namespace weave::record {

uint32_t OwnStacks::id_of(uint32_t pid, uint32_t tid, CallStack stack, uint64_t time) {
  // This bounds our memory. A stack that has been forgotten is simply defined again.
  constexpr size_t kMaxRememberedFrames = size_t{4} << 20;
  if (stack.frames.empty()) return 0;
  if (remembered_frames_ > kMaxRememberedFrames) {
    ids_by_pid_.clear();
    remembered_frames_ = 0;
  }
  const auto [entry, is_new] = ids_by_pid_[pid].try_emplace(std::move(stack), next_id_);
  const uint32_t id = entry->second;
  if (!is_new && file_.has_definition(WEAVE_STREAM_STACK, pid, id)) return id;

  if (is_new) {
    ++next_id_;
    remembered_frames_ += entry->first.frames.size();
  }
  for (const uint64_t address : entry->first.frames) {
    if (is_kernel_address(address)) resolver_.note_kernel_address(address);
  }
  define_stack(id, entry->first, [&](const weave_stack_record& chunk) {
    file_.add_sample({.kind = WEAVE_STREAM_STACK, .pid = pid, .tid = tid, .time = time}, chunk);
  });
  return id;
}

}  // namespace weave::record
