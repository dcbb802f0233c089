// Gives ids to the stacks that the recorder takes itself, and writes their definitions.
#pragma once

#include <cstdint>
#include <unordered_map>

#include "base/stack_records.h"

namespace weave::record {

class RecordingFile;
class StackResolver;

class OwnStacks {
 public:
  OwnStacks(RecordingFile& file, StackResolver& resolver) : file_(file), resolver_(resolver) {}

  // Returns 0 for an empty stack. `time` is one at which the process had the stack's code mapped.
  uint32_t id_of(uint32_t pid, uint32_t tid, CallStack stack, uint64_t time);
  void forget_process(uint32_t pid) { ids_by_pid_.erase(pid); }

 private:
  void forget_some_stacks();

  RecordingFile& file_;
  StackResolver& resolver_;
  std::unordered_map<uint32_t, std::unordered_map<CallStack, uint32_t, HashCallStack>> ids_by_pid_;
  size_t remembered_frames_ = 0;
  size_t frames_at_next_check_ = 0;
  uint32_t next_id_ = kStackIdLimit;
};

}  // namespace weave::record
