#include "adapters/common/check_in.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "emit/adapter_api.h"

namespace weave::adapters {

void check_in() {
  const char* name = getenv(kCheckInVariable);
  if (name == nullptr) return;
  const int saved_errno = errno;
  if (const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0); fd >= 0) {
    const CheckIn message = {.transport_error = weave_transport_error(),
                             .listening = weave_listening()};
    const SocketAddress recipient = check_in_address(name);
    sendto(fd, &message, sizeof message, MSG_NOSIGNAL,
           reinterpret_cast<const sockaddr*>(&recipient.address), recipient.length);
    close(fd);
  }
  errno = saved_errno;
}

}  // namespace weave::adapters
