#include "emit/recorder_socket.h"

#include <fcntl.h>
#include <poll.h>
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
constexpr int kAnswerTimeoutMs = 5000;

sockaddr_un recorder_address{};

// A program may be started with stdin, stdout or stderr closed. If our descriptor took that number,
// the program would read from it or print to it.
int move_above_standard_streams(int fd) {
  if (fd < 0 || fd > STDERR_FILENO) return fd;
  const int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(fd);
  return moved;
}

// The connection, and a message that is sent on it, wait in the listener's backlog until the
// recorder accepts them. Returns -1 and sets errno on failure.
int connect_to_recorder() {
  const int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (fd < 0) return -1;
  const auto* address = reinterpret_cast<const sockaddr*>(&recorder_address);
  if (connect(fd, address, sizeof recorder_address) == 0) return fd;
  const int error = errno == EAGAIN ? EAGAIN : ENOTCONN;
  close(fd);
  errno = error;
  return -1;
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

int send_ring_to_recorder(int memfd) {
  const int connection = connect_to_recorder();
  if (connection < 0) return errno;
  const int error =
      send_datagram(connection, {.word = static_cast<uint32_t>(Request::kRing), .fd = memfd});
  close(connection);
  return error;
}

int ask_recorder(Request request, int* answer_fd) {
  const int connection = connect_to_recorder();
  if (connection < 0) return errno;
  int error = send_datagram(connection, {.word = static_cast<uint32_t>(request)});
  pollfd answered = {.fd = connection, .events = POLLIN, .revents = 0};
  if (error == 0 && TEMP_FAILURE_RETRY(poll(&answered, 1, kAnswerTimeoutMs)) != 1)
    error = ETIMEDOUT;
  Datagram answer;
  if (error == 0) error = receive_datagram(connection, answer);
  close(connection);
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
