// Keeps the last stretch of a recording in bounded memory.
//
// Records wait in blocks, in the order of their arrival. As a block leaves, whatever in it still
// holds goes to the Past. Definitions have a store of their own from the start.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "flight/snapshot.h"

namespace weave::flight {

// All times are on the host's CLOCK_BOOTTIME.
class Window {
 public:
  Window(const perfdata::FileDescription& description, size_t max_bytes);

  // `now` is taken for the arrival of the records that follow, unless they are about a later time.
  // `perf_clock_offset` is perf's clock minus CLOCK_BOOTTIME.
  void set_time(uint64_t now, uint64_t perf_clock_offset);
  // Takes one whole record, and returns what it is.
  ParsedRecord add(std::string_view bytes);
  bool has_definition(Role role, uint32_t pid, uint64_t id) const {
    return definitions_.has(role, pid, id);
  }

  // Says that no snapshot will start before that time. Returns the processes that are now
  // forgotten.
  std::vector<uint32_t> drop_before(uint64_t time);
  // Records from before this time have been dropped for lack of memory. It is 0 if none has.
  uint64_t complete_from() const { return complete_from_; }
  Snapshot snapshot(uint64_t start, uint64_t end);

  size_t bytes() const { return block_bytes_ + definitions_.bytes() + past_.bytes(); }

 private:
  void add_to_block(const ParsedRecord& record);
  void note_use_of_stacks(const ParsedRecord& record);
  void note_stacks_of_past();
  void forget_unused_stacks();
  void note_process(uint32_t pid);
  void drop_oldest_block();
  std::vector<uint32_t> forget_dead_processes();

  const std::shared_ptr<const Parser> parser_;
  const size_t max_bytes_;
  uint64_t time_set_at_ = 0, perf_clock_offset_ = 0;
  uint64_t now_ = 0;  // That time, or the latest of the records since.
  uint64_t complete_from_ = 0;
  uint64_t dropped_until_ = 0;  // The records in the blocks have all arrived since.

  std::vector<std::string> setup_;
  Definitions definitions_;
  Past past_;
  std::deque<std::shared_ptr<const Block>> full_blocks_;
  size_t block_bytes_ = 0;
  Block open_block_;

  std::map<uint32_t, uint64_t> found_dead_at_;  // By pid. It is 0 while the process lives.
  uint32_t last_noted_pid_ = 0;
  uint64_t processes_checked_at_ = 0;
};

}  // namespace weave::flight
