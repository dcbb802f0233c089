// The socket on which libweave reaches its recorder. emit/recorder_api.h defines the requests.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/file.h"

namespace weave::record {

// The job may run as any user, so any user may write to the socket. What protects it is its random
// name, in a folder that others cannot list: only processes that were given the path can find it.
class SessionSocket {
 public:
  struct Handlers {
    // A process has sent its ring for the side transport.
    std::function<void(uint32_t pid, Fd ring)> on_ring;
    // The job has called weave_start() or weave_stop(). Returns 0 or an errno.
    std::function<int(bool recording)> on_set_recording;
  };

  // Also removes the folders that killed runs have left. Throws Error.
  SessionSocket();
  ~SessionSocket();
  SessionSocket(const SessionSocket&) = delete;
  SessionSocket& operator=(const SessionSocket&) = delete;

  const std::string& path() const { return path_; }
  int fd() const { return socket_.get(); }

  // Handles the requests that are waiting, without blocking.
  void serve(const Handlers& handlers);

 private:
  void make_folder();

  std::string folder_;
  std::string path_;
  Fd folder_lock_;  // Tells other runs that the folder is in use.
  Fd socket_;
};

}  // namespace weave::record
