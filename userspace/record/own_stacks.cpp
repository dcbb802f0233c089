#include "record/own_stacks.h"

#include <utility>

#include "record/recording_file.h"
#include "record/stack_resolver.h"

namespace weave::record {

// This bounds our memory. A stack that has been forgotten is simply defined again. Those that a
// flight recorder has dropped go first.
void OwnStacks::forget_some_stacks() {
  constexpr size_t kFewestNewFrames = size_t{16} << 10, kMaxRememberedFrames = size_t{2} << 20;
  remembered_frames_ = 0;
  for (auto& process : ids_by_pid_) {
    std::erase_if(process.second, [&](const auto& entry) {
      return !file_.has_definition(WEAVE_STREAM_STACK, process.first, entry.second);
    });
    for (const auto& [stack, id] : process.second) remembered_frames_ += stack.frames.size();
  }
  if (remembered_frames_ > kMaxRememberedFrames) {
    ids_by_pid_.clear();
    remembered_frames_ = 0;
  }
  frames_at_next_check_ = 2 * remembered_frames_ + kFewestNewFrames;
}

uint32_t OwnStacks::id_of(uint32_t pid, uint32_t tid, CallStack stack, uint64_t time) {
  if (stack.frames.empty()) return 0;
  if (remembered_frames_ >= frames_at_next_check_) forget_some_stacks();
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
