#include "record/size_limit.h"

#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/clock.h"
#include "base/text.h"

namespace weave::record {
namespace {

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kDiskCheckIntervalNs = 250'000'000;

// We warn if, for this many checks in a row, the disk would have been full within this time.
constexpr unsigned kFastChecksToWarn = 4;
constexpr double kSoonSeconds = 600;

}  // namespace

// Each limit leaves room for the names, which are written last. The disk's also leaves some for the
// job, and for other recorders that write between two of our checks.
SizeLimit::SizeLimit(const Fd& file, uint64_t max_size) : file_(file), max_size_(max_size) {
  if (max_size != 0) option_limit_ = max_size - std::min(max_size / 10, 4 * kMiB);
  disk_reserve_ = std::min(free_bytes().value_or(0) / 4, 256 * kMiB);
  update(0);
}

// Some file systems do not say how large they are.
std::optional<uint64_t> SizeLimit::free_bytes() const {
  struct statvfs disk {};
  if (fstatvfs(file_.get(), &disk) != 0 || disk.f_blocks == 0) return std::nullopt;
  return disk.f_bavail * disk.f_frsize;
}

void SizeLimit::update(uint64_t size) {
  if (is_reached_) return;
  if (const uint64_t now = now_ns(); now - disk_checked_at_ >= kDiskCheckIntervalNs) {
    // Part of `size` may still be in our buffers, but all of it that was there last time is not.
    if (const std::optional<uint64_t> free = free_bytes())
      disk_limit_ = size_at_disk_check_ + *free - std::min(*free, disk_reserve_);
    warn_if_filling_fast(size, now - disk_checked_at_);
    disk_checked_at_ = now;
    size_at_disk_check_ = size;
  }
  const uint64_t limit = std::min(option_limit_, disk_limit_);
  room_ = limit - std::min(limit, size);
}

void SizeLimit::warn_if_filling_fast(uint64_t size, uint64_t elapsed_ns) {
  if (has_warned_ || option_limit_ <= disk_limit_ || size < size_at_disk_check_) return;
  const double rate =
      static_cast<double>(size - size_at_disk_check_) * 1e9 / static_cast<double>(elapsed_ns);
  const auto room = static_cast<double>(disk_limit_ - std::min(disk_limit_, size));
  fast_checks_ = rate * kSoonSeconds > room ? fast_checks_ + 1 : 0;
  if (fast_checks_ < kFastChecksToWarn) return;
  has_warned_ = true;
  print_message(fmt::format(
      "warning: the recording grows by {:.1f} MB a second, and the disk has room for {:.0f} MB "
      "more. At this rate it ends in {:.0f} s, before the disk is full.",
      rate / 1e6, room / 1e6, room / rate));
}

std::string SizeLimit::reached() const {
  if (!is_reached_) return "";
  return option_limit_ <= disk_limit_ ? "--max-size" : "a nearly full disk";
}

}  // namespace weave::record
