// The socket on which libweave reaches its recorder. emit/recorder_api.h defines the requests.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "base/file.h"

namespace weave::record {

// The job may run as any user, so any user may write to the socket. What protects it is its random
// name, in a folder that others cannot list: only processes that were given the path can find it.
class SessionSocket {
 public:
  struct Handlers {
    // A process has sent its ring.
    std::function<void(uint32_t pid, Fd ring)> on_ring;
    // The job has called weave_start() or weave_stop(). Returns 0 or an errno.
    std::function<int(bool recording)> on_set_recording;
    // Likewise for weave_dump().
    std::function<int()> on_dump;
  };

  // Also removes the folders that killed runs have left. Throws Error.
  SessionSocket();
  ~SessionSocket();
  SessionSocket(const SessionSocket&) = delete;
  SessionSocket& operator=(const SessionSocket&) = delete;

  const std::string& path() const { return path_; }
  // It is removed at the end, and must be empty by then.
  const std::string& folder() const { return folder_; }
  // Call serve() when one of these is readable.
  std::vector<int> descriptors() const;

  // Handles the requests that are waiting, without blocking.
  void serve(const Handlers& handlers);

 private:
  void make_folder();
  // Returns false if the request has yet to arrive.
  static bool serve_connection(const Fd& connection, const Handlers& handlers);

  std::string folder_;
  std::string path_;
  Fd folder_lock_;  // Tells other runs that the folder is in use.
  Fd socket_;
  std::vector<Fd> connections_;
};

}  // namespace weave::record
