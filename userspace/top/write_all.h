// Writes to a terminal, which another program may have made non-blocking, and which may hang up.
#pragma once

#include <poll.h>

#include <cerrno>
#include <string_view>

#include "base/file.h"

namespace weave::top {

// What cannot be written is dropped, since there is then nobody to read it or to be told.
inline void write_all(const Fd& terminal, std::string_view text) {
  while (!text.empty()) {
    const ssize_t written = write(terminal.get(), text.data(), text.size());
    if (written >= 0) {
      text.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      pollfd writable = {.fd = terminal.get(), .events = POLLOUT, .revents = 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return;
    }
  }
}

}  // namespace weave::top
