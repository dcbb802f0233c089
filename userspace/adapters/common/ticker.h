#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <string>

namespace weave::adapters {

// Starts a thread that never ends and takes none of the program's signals. False if it could not.
bool start_thread(const char* name, std::function<void()> body);

// Calls a function at an interval, from a thread of its own. Like a Sender, it is never destroyed.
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

// Says once, on stderr, that an adapter gives something up. The program runs on.
void give_up(const char* adapter, const std::string& why);

}  // namespace weave::adapters
