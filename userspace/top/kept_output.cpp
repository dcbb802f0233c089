#include "top/kept_output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <tuple>

#include "base/error.h"
#include "base/strings.h"
#include "top/output_keeper.h"

namespace weave::top {
namespace {

// This much of the end of the output is enough to fill a screen.
constexpr off_t kTailBytes = 16384;

struct Channel {
  Fd read_end, write_end;
};

// A container may have no pseudo-terminals, and then a pipe has to do.
Channel open_channel() {
  Fd master(posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC));
  if (master && unlockpt(master.get()) == 0) {
    Fd slave(open(ptsname(master.get()), O_WRONLY | O_NOCTTY | O_CLOEXEC));
    termios modes{};
    if (slave && tcgetattr(slave.get(), &modes) == 0) {
      // The real terminal will translate the newlines.
      modes.c_oflag &= ~static_cast<tcflag_t>(OPOST);
      tcsetattr(slave.get(), TCSANOW, &modes);
      return {std::move(master), std::move(slave)};
    }
  }
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) throw system_error("pipe");
  return {Fd(ends[0]), Fd(ends[1])};
}

bool is_same_terminal(int fd, const Fd& terminal) {
  struct stat one {};
  struct stat other {};
  return isatty(fd) != 0 && fstat(fd, &one) == 0 && fstat(terminal.get(), &other) == 0 &&
         one.st_rdev == other.st_rdev;
}

// Such a sequence is "ESC [", some parameters, and a final byte from '@' to '~'.
void skip_control_sequence(std::string_view& text) {
  text.remove_prefix(2);
  while (!text.empty() && (text[0] < '@' || text[0] > '~')) text.remove_prefix(1);
  if (!text.empty()) text.remove_prefix(1);
}

// A progress bar returns to the start of its line, and writes over it.
std::string as_shown(std::string_view line) {
  constexpr size_t kTabWidth = 8;
  std::string shown;
  bool has_returned = false;
  while (!line.empty()) {
    if (line.starts_with("\x1b[")) {
      skip_control_sequence(line);
      continue;
    }
    const char byte = line[0];
    line.remove_prefix(1);
    if (byte != '\r' && has_returned) shown.clear();
    has_returned = byte == '\r';
    if (byte == '\t') {
      shown.append(kTabWidth - shown.size() % kTabWidth, ' ');
    } else if (byte != '\r') {
      shown += byte;
    }
  }
  return shown;
}

}  // namespace

Fd duplicate(int fd) {
  Fd copy(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  if (!copy) throw system_error("cannot copy a descriptor");
  return copy;
}

KeptOutput::KeptOutput(const Fd& terminal, std::optional<uid_t> writer)
    : kept_(open_scratch_file()) {
  Channel channel = open_channel();
  write_end_ = std::move(channel.write_end);
  fcntl(channel.read_end.get(), F_SETFL, O_NONBLOCK);
  // A script that writes to /dev/stderr opens it anew, which only its owner may do.
  if (writer) std::ignore = fchown(write_end_.get(), *writer, static_cast<gid_t>(-1));
  const Fd no_input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!no_input) throw system_error("/dev/null");
  for (const int number : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (is_same_terminal(number, terminal)) replaced_.push_back({number, duplicate(number)});
  }

  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    throw system_error("socketpair");
  requests_ = Fd(ends[0]);
  Fd keepers_end(ends[1]);
  start_keeper({.input = std::move(channel.read_end),
                .kept = duplicate(kept_.get()),
                .terminal = duplicate(terminal.get()),
                .requests = std::move(keepers_end)},
               {write_end_.get(), requests_.get(), kept_.get()});

  for (const ReplacedStream& stream : replaced_)
    dup2(stream.number == STDIN_FILENO ? no_input.get() : write_end_.get(), stream.number);
}

KeptOutput::~KeptOutput() {
  for (const ReplacedStream& stream : replaced_) dup2(stream.original.get(), stream.number);
  give_back();
}

void KeptOutput::set_size(Size size) const {
  winsize window{};
  window.ws_row = static_cast<uint16_t>(size.rows);
  window.ws_col = static_cast<uint16_t>(size.columns);
  ioctl(write_end_.get(), TIOCSWINSZ, &window);
}

std::vector<std::string> KeptOutput::last_lines() const {
  struct stat status {};
  fstat(kept_.get(), &status);
  const off_t start = std::max<off_t>(status.st_size - kTailBytes, 0);
  std::string tail(static_cast<size_t>(status.st_size - start), '\0');
  const ssize_t size = pread(kept_.get(), tail.data(), tail.size(), start);
  tail.resize(static_cast<size_t>(std::max<ssize_t>(size, 0)));

  std::vector<std::string> lines;
  for (std::string_view text = tail; !text.empty();)
    lines.push_back(as_shown(take_until(text, '\n')));
  // The first line has lost its start.
  if (start > 0 && lines.size() > 1) lines.erase(lines.begin());
  return lines;
}

void KeptOutput::give_back() const {
  char byte = 0;
  if (send(requests_.get(), &byte, 1, MSG_NOSIGNAL) == 1)
    std::ignore = TEMP_FAILURE_RETRY(read(requests_.get(), &byte, 1));
}

}  // namespace weave::top
