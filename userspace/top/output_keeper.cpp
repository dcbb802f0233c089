#include "top/output_keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <string_view>
#include <tuple>

#include "base/error.h"
#include "top/terminal.h"
#include "top/write_all.h"

namespace weave::top {
namespace {

// A read takes in less than a write gives back, so that the keeper catches up with any job.
constexpr size_t kReadBytes = 4096, kWriteBytes = 4 * kReadBytes;
// More than a pipe or a pseudo-terminal can hold.
constexpr size_t kMaxWaitingBytes = 1 << 20;

class Keeper {
 public:
  explicit Keeper(KeeperFiles files) : files_(std::move(files)) {}

  void run() {
    while (files_.input || files_.requests) {
      std::array<pollfd, 2> fds = {{{.fd = files_.input.get(), .events = POLLIN, .revents = 0},
                                    {.fd = files_.requests.get(), .events = POLLIN, .revents = 0}}};
      poll(fds.data(), fds.size(), -1);
      if (fds[0].revents != 0) take_input();
      if (fds[1].revents != 0) serve_request();
    }
  }

 private:
  // Returns the number of bytes that it took.
  size_t take_input() {
    std::array<char, kReadBytes> buffer{};
    const ssize_t size = read(files_.input.get(), buffer.data(), buffer.size());
    if (size <= 0) {
      if (size == 0 || errno != EAGAIN) files_.input = Fd();
      return 0;
    }
    std::string_view text(buffer.data(), static_cast<size_t>(size));
    if (files_.kept) text.remove_prefix(keep(text));
    // If the disk is full, it is better to spoil the screen than to lose the output.
    write_all(files_.terminal, text);
    return static_cast<size_t>(size);
  }

  // Returns the number of bytes for which there was room.
  size_t keep(std::string_view text) {
    const ssize_t written = pwrite(files_.kept.get(), text.data(), text.size(), kept_bytes_);
    if (written < 0) return 0;
    kept_bytes_ += written;
    return static_cast<size_t>(written);
  }

  void give_back() {
    std::array<char, kWriteBytes> buffer{};
    for (off_t offset = 0; offset < kept_bytes_;) {
      const ssize_t size = pread(files_.kept.get(), buffer.data(), buffer.size(), offset);
      if (size <= 0) break;
      write_all(files_.terminal, {buffer.data(), static_cast<size_t>(size)});
      offset += size;
      take_input();
    }
    // `top` has the file open too, so closing it would not free its space.
    std::ignore = ftruncate(files_.kept.get(), 0);
    files_.kept = Fd();
  }

  void serve_request() {
    char request = 0;
    if (read(files_.requests.get(), &request, 1) != 1) {
      files_.requests = Fd();
      if (files_.kept) write_all(files_.terminal, kLeaveScreen);
    }
    if (files_.kept) give_back();
    for (size_t taken = 0, size = 1; size > 0 && taken < kMaxWaitingBytes; taken += size)
      size = take_input();
    send(files_.requests.get(), &request, 1, MSG_NOSIGNAL);
  }

  KeeperFiles files_;
  off_t kept_bytes_ = 0;
};

// In a session of its own, the keeper gets none of the signals that are meant for the job.
void detach() {
  setsid();
  signal(SIGXFSZ, SIG_IGN);
  std::ignore = chdir("/");
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(fd);
}

}  // namespace

void start_keeper(KeeperFiles files, std::initializer_list<int> other_ends) {
  const pid_t child = fork();
  if (child < 0) throw system_error("fork");
  if (child == 0) {
    detach();
    for (const int fd : other_ends) close(fd);
    const pid_t keeper = fork();
    if (keeper == 0) Keeper(std::move(files)).run();
    _exit(keeper < 0 ? 1 : 0);
  }
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (status != 0) throw Error("cannot start a process to keep the job's output");
}

}  // namespace weave::top
