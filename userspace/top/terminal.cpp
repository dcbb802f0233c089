#include "top/terminal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <array>
#include <cstdlib>

#include "top/write_all.h"

namespace weave::top {
namespace {

// Wrapping is off, so that a line of double-width characters cannot scroll the screen.
constexpr std::string_view kEnterScreen = "\x1b[?1049h\x1b[?25l\x1b[?7l";
constexpr Size kUsualSize = {.columns = 80, .rows = 24};
constexpr char kRedrawKey = '\f';  // Ctrl-L.

}  // namespace

bool can_show_screen(int fd) {
  const char* type = getenv("TERM");
  return isatty(fd) != 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR && type != nullptr &&
         std::string_view(type) != "dumb";
}

void Terminal::follow_foreground() {
  // Job control does not apply to a terminal that is not our controlling one.
  const pid_t foreground = tcgetpgrp(fd_.get());
  if (has_hung_up_ || (foreground > 0 && foreground != getpgrp())) {
    restore();
  } else if (!is_taken() || !has_our_modes()) {
    take();  // The shell puts its own modes back if SIGSTOP stops us.
  }
}

void Terminal::take() {
  termios modes{};
  if (tcgetattr(fd_.get(), &modes) != 0) return;
  if (!is_taken()) send(kEnterScreen);
  modes_before_ = modes;
  modes.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
  modes.c_cc[VMIN] = 0;
  modes.c_cc[VTIME] = 0;
  our_modes_ = modes;
  tcsetattr(fd_.get(), TCSANOW, &modes);
  drawn_.clear();
}

void Terminal::restore() {
  if (!modes_before_) return;
  // If the `perf` that ran us was killed, the shell has set the modes for its prompt by now.
  if (has_our_modes()) tcsetattr(fd_.get(), TCSANOW, &*modes_before_);
  modes_before_.reset();
  send(kLeaveScreen);
}

bool Terminal::has_our_modes() const {
  termios modes{};
  return tcgetattr(fd_.get(), &modes) == 0 && modes.c_lflag == our_modes_.c_lflag;
}

void Terminal::send(std::string_view text) const { write_all(fd_, text); }

Size Terminal::size() const {
  winsize size{};
  if (ioctl(fd_.get(), TIOCGWINSZ, &size) != 0 || size.ws_col == 0 || size.ws_row == 0)
    return kUsualSize;
  return {.columns = size.ws_col, .rows = size.ws_row};
}

void Terminal::draw(const std::vector<Line>& lines) {
  if (const Size now = size(); std::exchange(drawn_size_, now) != now) drawn_.clear();
  std::string text;
  for (size_t row = 0; row < lines.size(); ++row) {
    const Line& line = lines[row];
    if (row < drawn_.size() && drawn_[row] == line) continue;
    text += fmt::format("\x1b[{};1H\x1b[2K{}{}\x1b[m", row + 1, line.is_heading ? "\x1b[1m" : "",
                        line.text);
  }
  send(text);
  drawn_ = lines;
}

Terminal::Key Terminal::wait_for_key(const Fd& wake, int timeout_ms) {
  std::array<pollfd, 2> fds = {{{.fd = is_taken() ? fd_.get() : -1, .events = POLLIN, .revents = 0},
                                {.fd = wake.get(), .events = POLLIN, .revents = 0}}};
  poll(fds.data(), fds.size(), timeout_ms);
  if ((fds[0].revents & (POLLHUP | POLLERR)) != 0) has_hung_up_ = true;
  // If the modes are no longer ours, what has been typed is meant for the shell.
  char byte = 0;
  if ((fds[0].revents & POLLIN) == 0 || !has_our_modes() || read(fd_.get(), &byte, 1) != 1)
    return Key::kNone;
  if (byte == kRedrawKey) drawn_.clear();
  return key_of(byte);
}

Terminal::Key Terminal::key_of(char byte) const {
  const auto code = static_cast<cc_t>(byte);
  if (code == _POSIX_VDISABLE) return Key::kNone;
  if (code == our_modes_.c_cc[VINTR]) return Key::kInterrupt;
  if (code == our_modes_.c_cc[VQUIT]) return Key::kQuit;
  if (code == our_modes_.c_cc[VSUSP]) return Key::kSuspend;
  return byte == 'q' ? Key::kLeave : Key::kNone;
}

}  // namespace weave::top
