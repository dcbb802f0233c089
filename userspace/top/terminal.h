// Takes a terminal over for a full screen of text, and puts it back as it was.
#pragma once

#include <termios.h>

#include <optional>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "top/layout.h"

namespace weave::top {

// Brings back the cursor, line wrapping and the ordinary screen.
inline constexpr std::string_view kLeaveScreen = "\x1b[m\x1b[?7h\x1b[?25h\x1b[?1049l";

// Whether the descriptor is a terminal that can show a screen, and from which keys can be read.
bool can_show_screen(int fd);

// Nothing here fails: a terminal that has hung up just shows nothing.
class Terminal {
 public:
  // While we have the terminal, Ctrl-C, Ctrl-\ and Ctrl-Z are keys and send no signals. They would
  // end or stop the `perf` that ran us, and the shell would print its prompt on our screen.
  enum class Key { kNone, kLeave, kInterrupt, kQuit, kSuspend };

  explicit Terminal(Fd fd) : fd_(std::move(fd)) {}
  Terminal(const Terminal&) = delete;
  ~Terminal() { restore(); }

  // Takes the terminal if we are in the foreground, and otherwise lets go of it.
  void follow_foreground();
  void restore();
  bool is_taken() const { return modes_before_.has_value(); }

  Size size() const;
  // Writes the lines that have changed.
  void draw(const std::vector<Line>& lines);
  // Also returns when `wake` can be read, or when the time is up.
  Key wait_for_key(const Fd& wake, int timeout_ms);

 private:
  void take();
  bool has_our_modes() const;
  void send(std::string_view text) const;
  Key key_of(char byte) const;

  const Fd fd_;
  std::optional<termios> modes_before_;
  termios our_modes_{};
  std::vector<Line> drawn_;
  Size drawn_size_;
  bool has_hung_up_ = false;
};

}  // namespace weave::top
