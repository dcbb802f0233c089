#include "emit/recorder_socket.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "emit/passing.h"

namespace weave::emit {
namespace {

// The recorder may have been stopped by a signal, and that must not hang the program.
constexpr timeval kTimeout = {.tv_sec = 30, .tv_usec = 0};

sockaddr_un recorder_address{};

// A program may be started with stdin, stdout or stderr closed. If our descriptor took that number,
// the program would read from it or print to it.
int move_above_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

}  // namespace

void find_recorder() {
  const char* path = secure_getenv(kSessionVariable);
  recorder_address = {};
  if (path == nullptr || strlen(path) >= sizeof recorder_address.sun_path) return;
  recorder_address.sun_family = AF_UNIX;
  memcpy(recorder_address.sun_path, path, strlen(path) + 1);
}

bool has_recorder() { return recorder_address.sun_path[0] != '\0'; }

int send_to_recorder(Request request, int fd) {
  if (!has_recorder()) return ENOTCONN;
  const int socket_fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (socket_fd < 0) return errno;
  setsockopt(socket_fd, SOL_SOCKET, SO_SNDTIMEO, &kTimeout, sizeof kTimeout);
  const auto* address = reinterpret_cast<const sockaddr*>(&recorder_address);
  int error = ENOTCONN;
  if (connect(socket_fd, address, sizeof recorder_address) == 0)
    error = send_datagram(socket_fd, {.word = static_cast<uint32_t>(request), .fd = fd});
  close(socket_fd);
  return error;
}

int ask_recorder(Request request, int* answer_fd) {
  if (!has_recorder()) return ENOTCONN;
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0) return errno;
  const auto [our_end, recorders_end] = ends;
  int error = send_to_recorder(request, recorders_end);
  // With our copy closed, the wait below ends at once if the recorder exits.
  close(recorders_end);
  Datagram answer;
  setsockopt(our_end, SOL_SOCKET, SO_RCVTIMEO, &kTimeout, sizeof kTimeout);
  if (error == 0) error = receive_datagram(our_end, answer);
  close(our_end);
  if (answer_fd != nullptr) *answer_fd = answer.fd;
  return error != 0 ? error : static_cast<int>(answer.word);
}

int open_or_borrow(const char* path) {
  int fd = open(path, O_RDWR | O_CLOEXEC);
  if (fd < 0) {
    const int error = errno;
    ask_recorder(Request::kDescriptor, &fd);
    errno = error;
  }
  return move_above_standard_streams(fd);
}

}  // namespace weave::emit
