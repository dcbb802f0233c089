// Turns the messages of the wait tracer into the records weave:thread_wait.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/file.h"
#include "base/stack_records.h"

struct weave_message;
struct weave_wait;

namespace weave::record {

class OwnStacks;
class RecordingFile;
class StackResolver;

class WaitRecords {
 public:
  WaitRecords(RecordingFile& file, StackResolver& resolver, OwnStacks& stacks)
      : file_(file), resolver_(resolver), stacks_(stacks) {}

  // Call this for each message of a drain, and then end_batch(). A wait is written only when the
  // resolver has unwound the copies that came before it.
  void add_message(Bytes message);
  void end_batch();

 private:
  using UserStack = std::shared_ptr<const CallStack>;
  struct Thread {
    std::vector<uint64_t> kernel_frames;
    std::vector<uint64_t> waker_frames;
    uint32_t waker_stack_id = 0;  // The id of `waker_frames`, or 0 if that has to be looked up.
    std::map<uint64_t, UserStack> by_copy_time;
    std::unordered_map<uint64_t, UserStack> by_place;  // The latest at each place.
    // The id of `kernel_frames` on top of `last_user_stack`, or 0 if that has to be looked up.
    uint32_t last_stack_id = 0;
    UserStack last_user_stack;
  };

  void unwind_later(Bytes message);
  void write_message(Bytes message);
  void write_wait(const weave_wait& wait, Thread& thread);
  void write_loss(const weave_wait& wait, uint64_t time);
  bool is_defined(uint32_t pid, uint32_t stack_id) const;
  uint32_t waker_stack_id(const weave_wait& wait, Thread& thread);
  uint32_t sleeper_stack_id(const weave_wait& wait, Thread& thread, uint32_t& flags);

  RecordingFile& file_;
  StackResolver& resolver_;
  OwnStacks& stacks_;
  std::string batch_;
  uint64_t latest_time_ = 0;  // Of the waits that were written. It is on CLOCK_BOOTTIME.
  std::unordered_map<uint32_t, Thread> threads_;
};

}  // namespace weave::record
