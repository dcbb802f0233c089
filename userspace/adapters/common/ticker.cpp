#include "adapters/common/ticker.h"

#include <pthread.h>

#include <atomic>
#include <csignal>
#include <thread>

namespace weave::adapters {

bool start_thread(const char* name, std::function<void()> body) {
  sigset_t all;
  sigset_t saved;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &saved);
  bool started = true;
  try {
    std::thread thread(std::move(body));
    pthread_setname_np(thread.native_handle(), name);
    thread.detach();
  } catch (const std::system_error&) {
    started = false;
  }
  pthread_sigmask(SIG_SETMASK, &saved, nullptr);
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

void give_up(const char* adapter, const std::string& why) {
  static std::atomic<bool> said = false;
  if (!said.exchange(true))
    fprintf(stderr, "perf-weave: the %s adapter: %s. The program runs on.\n", adapter, why.c_str());
}

}  // namespace weave::adapters
