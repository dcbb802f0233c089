#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>

#include "base/error.h"
#include "base/file.h"

namespace weave::session {

// Blocks the signals, also in threads started later, and makes them readable from a descriptor.
struct Signals {
  explicit Signals(std::initializer_list<int> numbers) {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : numbers) sigaddset(&set, number);
    sigprocmask(SIG_BLOCK, &set, &mask_before);
    fd = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!fd) throw system_error("signalfd");
  }
  // What was caught and not read is dropped.
  ~Signals() {
    signalfd_siginfo info{};
    while (read(fd.get(), &info, sizeof info) > 0) continue;
    sigprocmask(SIG_SETMASK, &mask_before, nullptr);
  }

  sigset_t mask_before{};
  Fd fd;
};

}  // namespace weave::session
