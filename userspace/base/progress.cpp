#include "base/progress.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <thread>

namespace weave {

// Redraws the line from a thread of its own, and erases it at the end.
class Progress::Printer {
 public:
  ~Printer() {
    {
      const std::lock_guard lock(mutex_);
      stopped_ = true;
    }
    stop_.notify_one();
    thread_.join();
  }

 private:
  static constexpr std::chrono::milliseconds kFirstDelay{500};
  static constexpr std::chrono::milliseconds kRedrawInterval{200};
  static constexpr const char* kEraseLine = "\r\033[K";

  bool stops_within(std::chrono::milliseconds time) {
    std::unique_lock lock(mutex_);
    return stop_.wait_for(lock, time, [this] { return stopped_; });
  }

  void run() {
    if (stops_within(kFirstDelay)) return;
    do {
      fprintf(stderr, "%s%s", kEraseLine, phase_.load());
      if (const uint64_t total = total_)
        fprintf(stderr, " %d %%", static_cast<int>(100 * std::min(done_.load(), total) / total));
    } while (!stops_within(kRedrawInterval));
    fputs(kEraseLine, stderr);
  }

  std::mutex mutex_;
  std::condition_variable stop_;
  bool stopped_ = false;
  std::thread thread_{[this] { run(); }};
};

Progress::Progress() {
  if (isatty(STDERR_FILENO) != 0) printer_ = std::make_unique<Printer>();
}

Progress::~Progress() = default;

}  // namespace weave
