// Runs one job at a time on another thread, while the caller gets on with its own work.
#pragma once

#include <functional>
#include <memory>

namespace weave {

// Declare it after whatever its jobs use, since its destructor waits for the job that is running.
class Background {
 public:
  Background();
  ~Background();

  // Waits for the previous job first. If no thread can be started, wait() runs the job itself.
  void start(std::function<void()> job);
  // Throws whatever the job threw.
  void wait();

 private:
  struct Job;

  std::unique_ptr<Job> job_;
};

}  // namespace weave
