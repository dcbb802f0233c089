#include "flight/window.h"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <utility>

namespace weave::flight {
namespace {

constexpr uint64_t kProcessCheckIntervalNs = 2'000'000'000;
constexpr uint64_t kLongestTurnNs = 2'000'000'000;

}  // namespace

Window::Window(const perfdata::FileDescription& description, size_t max_bytes)
    : parser_(std::make_shared<Parser>(description)),
      max_bytes_(max_bytes),
      definitions_(max_bytes / 4) {}

void Window::set_time(uint64_t now, uint64_t perf_clock_offset) {
  time_set_at_ = now;
  now_ = std::max(now_, now);
  perf_clock_offset_ = perf_clock_offset;
}

ParsedRecord Window::add(std::string_view bytes) {
  const ParsedRecord record = parser_->parse(bytes, perf_clock_offset_);
  // The job can give a record any time, and one far ahead must not hold up its block.
  if (record.end < time_set_at_ + kLongestTurnNs) now_ = std::max(now_, record.end);
  if (record.role == Role::kSetup) {
    setup_.emplace_back(bytes);
  } else if (is_definition(record.role)) {
    note_process(record.pid);
    definitions_.add(record, now_);
  } else if (record.role != Role::kTotal) {
    note_use_of_stacks(record);
    add_to_block(record);
  }
  return record;
}

void Window::add_to_block(const ParsedRecord& record) {
  if (!open_block_.has_room_for(record.bytes)) {
    block_bytes_ += open_block_.footprint();
    full_blocks_.push_back(std::make_shared<Block>(std::exchange(open_block_, {})));
    while (!full_blocks_.empty() && bytes() + open_block_.footprint() > max_bytes_) {
      complete_from_ = full_blocks_.front()->last_arrival() + 1;
      drop_oldest_block();
    }
  }
  open_block_.add(record.bytes, now_);
}

void Window::note_use_of_stacks(const ParsedRecord& record) {
  for (const uint32_t id : record.stack_ids) {
    if (id != 0) definitions_.note_use_of_stack(record.pid, id, now_);
  }
}

void Window::note_stacks_of_past() {
  past_.for_each([&](const KeptRecord& kept) {
    note_use_of_stacks(parser_->parse(kept.bytes, perf_clock_offset_));
  });
}

// A wake-up from an interrupt has the stack of whatever was interrupted, so new stacks never cease.
void Window::forget_unused_stacks() {
  constexpr uint64_t kGraceNs = 20'000'000'000;
  note_stacks_of_past();
  definitions_.forget_own_stacks_unused_since(dropped_until_ - std::min(dropped_until_, kGraceNs));
}

void Window::note_process(uint32_t pid) {
  if (pid != 0 && pid != last_noted_pid_) found_dead_at_.try_emplace(last_noted_pid_ = pid, 0);
}

void Window::drop_oldest_block() {
  const std::shared_ptr<const Block> block = std::move(full_blocks_.front());
  full_blocks_.pop_front();
  block_bytes_ -= block->footprint();
  dropped_until_ = block->last_arrival();
  block->for_each([&](std::string_view bytes) {
    const ParsedRecord record = parser_->parse(bytes, perf_clock_offset_);
    note_process(record.pid);
    past_.add(record);
  });
}

std::vector<uint32_t> Window::drop_before(uint64_t time) {
  while (!full_blocks_.empty() && full_blocks_.front()->last_arrival() < time) drop_oldest_block();
  if (now_ - processes_checked_at_ < kProcessCheckIntervalNs) return {};
  processes_checked_at_ = now_;
  forget_unused_stacks();
  return forget_dead_processes();
}

// The kernel is asked, because there are no records of exits without perf or during a pause. A
// process is kept until its last records have left the blocks, since those refer to its stacks.
std::vector<uint32_t> Window::forget_dead_processes() {
  std::vector<uint32_t> forgotten;
  last_noted_pid_ = 0;
  for (auto& [pid, dead_at] : found_dead_at_) {
    if (pid <= INT32_MAX && (kill(static_cast<pid_t>(pid), 0) == 0 || errno != ESRCH)) {
      dead_at = 0;
    } else if (dead_at == 0) {
      dead_at = now_;
    } else if (dead_at + kLongestTurnNs < dropped_until_ && past_.forget_process(pid)) {
      definitions_.forget_process(pid);
      forgotten.push_back(pid);
    }
  }
  for (const uint32_t pid : forgotten) found_dead_at_.erase(pid);
  return forgotten;
}

Snapshot Window::snapshot(uint64_t start, uint64_t end) {
  Snapshot snapshot;
  snapshot.start = start;
  snapshot.end = end;
  snapshot.parser = parser_;
  snapshot.perf_clock_offset = perf_clock_offset_;
  snapshot.setup = setup_;
  snapshot.past = past_;
  snapshot.blocks.assign(full_blocks_.begin(), full_blocks_.end());
  snapshot.blocks.push_back(std::make_shared<Block>(open_block_));
  note_stacks_of_past();
  snapshot.definitions = definitions_.used_since(dropped_until_);
  return snapshot;
}

}  // namespace weave::flight
