// The threads that an adapter runs inside the profiled program.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>

namespace weave::adapters {

// Starts a detached thread, and returns false if that fails. The thread has all signals blocked, so
// that it never takes one that was meant for the program.
bool start_thread(const char* name, std::function<void()> body);

// Calls a function at an interval, from a thread of its own. A Ticker is never destroyed, because
// its thread may still be running while the program exits.
class Ticker {
 public:
  Ticker(std::chrono::nanoseconds interval, std::function<void()> tick);
  ~Ticker() = delete;

  // Once this returns, no tick is under way and none will come.
  void stop();

 private:
  std::mutex mutex_;
  bool stopped_ = false;
};

}  // namespace weave::adapters
