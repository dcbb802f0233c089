#include "base/signals.h"

#include "base/error.h"

namespace weave {

Signals::Signals(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  sigprocmask(SIG_BLOCK, &set, &mask_before);
  fd = Fd(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!fd) throw system_error("signalfd");
}

Signals::~Signals() {
  signalfd_siginfo info{};
  while (read(fd.get(), &info, sizeof info) > 0) continue;
  sigprocmask(SIG_SETMASK, &mask_before, nullptr);
}

}  // namespace weave
