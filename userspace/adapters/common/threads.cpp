#include "adapters/common/threads.h"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>
#include <utility>

namespace weave::adapters {

bool start_thread(const char* name, std::function<void()> body) {
  // A new thread inherits the signal mask of the thread that starts it.
  sigset_t all;
  sigset_t saved_mask;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved_mask);
  bool started = true;
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    thread.detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
  return started;
}

Ticker::Ticker(std::chrono::nanoseconds interval, std::function<void()> tick) {
  start_thread("weave-ticker", [this, interval, tick = std::move(tick)] {
    for (;;) {
      std::this_thread::sleep_for(interval);
      const std::lock_guard lock(mutex_);
      if (stopped_) return;
      tick();
    }
  });
}

void Ticker::stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
}

}  // namespace weave::adapters
