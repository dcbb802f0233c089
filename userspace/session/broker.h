#pragma once

#include <functional>

#include "base/file.h"
#include "emit/recorder_api.h"

namespace weave::session {

// The socket on which libweave reaches its recorder. Any user may write to it, but only those who
// were given its name can find it.
class Broker {
 public:
  struct Handlers {
    std::function<void(uint32_t pid, Fd ring)> on_ring;
    std::function<int(bool record)> on_switch;  // Returns 0 or an errno.
  };

  // Also clears what killed runs left. Throws Error.
  Broker();
  ~Broker();
  Broker(const Broker&) = delete;
  Broker& operator=(const Broker&) = delete;

  const std::string& path() const { return path_; }
  int fd() const { return socket_.get(); }

  // Takes the requests that are waiting.
  void serve(const Handlers& handlers);

 private:
  std::string folder_, path_;
  Fd lock_, socket_;
};

}  // namespace weave::session
