#include "emit/session.h"

#include <fcntl.h>
#include <sys/un.h>

#include <cstdlib>

#include "emit/passing.h"

namespace weave::emit {
namespace {

// A recorder that is stopped must not hang the program.
constexpr timeval kPatience = {.tv_sec = 30, .tv_usec = 0};

sockaddr_un address{};

// A program started with one of 0 to 2 closed must find it so.
int clear_of_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

}  // namespace

void find_session() {
  const char* path = secure_getenv(kSessionVariable);
  address = {};
  if (path == nullptr || strlen(path) >= sizeof address.sun_path) return;
  address.sun_family = AF_UNIX;
  memcpy(address.sun_path, path, strlen(path) + 1);
}

bool has_session() { return address.sun_path[0] != '\0'; }

int tell_session(Request request, int fd) {
  if (!has_session()) return ENOTCONN;
  const int to = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (to < 0) return errno;
  setsockopt(to, SOL_SOCKET, SO_SNDTIMEO, &kPatience, sizeof kPatience);
  const int error = connect(to, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0
                        ? send_datagram(to, {.word = static_cast<uint32_t>(request), .fd = fd})
                        : ENOTCONN;
  close(to);
  return error;
}

int ask_session(Request request, int* fd) {
  int pair[2];
  if (!has_session()) return ENOTCONN;
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) != 0) return errno;
  int error = tell_session(request, pair[1]);
  close(pair[1]);
  Datagram answer;
  setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &kPatience, sizeof kPatience);
  if (error == 0) error = receive_datagram(pair[0], answer);
  close(pair[0]);
  if (fd != nullptr) *fd = answer.fd;
  return error != 0 ? error : static_cast<int>(answer.word);
}

int open_or_borrow(const char* path) {
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) {
    const int error = errno;
    ask_session(Request::kDescriptor, &fd);
    errno = error;
  }
  return clear_of_standard_streams(fd);
}

}  // namespace weave::emit
