// Receives signals through a descriptor, so that a loop can poll for them with its other inputs.
#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>

#include "base/error.h"
#include "base/file.h"

namespace weave {

// Blocks the signals while it lives, in this thread and in those that are started later.
struct Signals {
  explicit Signals(std::initializer_list<int> numbers);
  // Discards the signals that were not read, which would otherwise be delivered on unblocking.
  ~Signals();

  sigset_t mask_before{};  // A child process should start with this mask.
  Fd fd;                   // A signalfd that does not block.
};

}  // namespace weave
