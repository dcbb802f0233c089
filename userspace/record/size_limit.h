// Ends a recording before it passes --max-size or fills the disk.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"

namespace weave::record {

class SizeLimit {
 public:
  // `file` is one of the recording's, and must outlive this. A `max_size` of 0 means none.
  SizeLimit(const Fd& file, uint64_t max_size);

  // Ask this before writing a record. Once it has returned false, it always does.
  bool take(size_t bytes) {
    if (bytes > room_ || is_reached_) {
      is_reached_ = true;
      return false;
    }
    room_ -= bytes;
    return true;
  }

  // Call this often, with the size that the files have now. It warns once if the disk fills fast.
  void update(uint64_t size);

  // Returns what ended the recording, or "" if it may go on.
  std::string reached() const;

  // Says whether the files may grow to this size at the end, for the names of their functions.
  bool allows_final_size(uint64_t size) const { return max_size_ == 0 || size <= max_size_; }

 private:
  std::optional<uint64_t> free_bytes() const;
  void warn_if_filling_fast(uint64_t size, uint64_t elapsed_ns);

  const Fd& file_;
  uint64_t max_size_;
  // The sizes at which each of the two ends the recording.
  uint64_t option_limit_ = UINT64_MAX;
  uint64_t disk_limit_ = UINT64_MAX;
  uint64_t disk_reserve_ = 0;
  uint64_t room_ = 0;
  bool is_reached_ = false;
  uint64_t disk_checked_at_ = 0;
  uint64_t size_at_disk_check_ = 0;
  unsigned fast_checks_ = 0;  // In a row.
  bool has_warned_ = false;
};

}  // namespace weave::record
