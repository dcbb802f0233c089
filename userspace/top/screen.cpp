#include "top/screen.h"

#include <sys/eventfd.h>

#include <csignal>
#include <exception>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace weave::top {
namespace {

using Key = Terminal::Key;

// This often, the screen looks at the job's output, the terminal's size, and who has the terminal.
constexpr int kRefreshMs = 200;

std::atomic<bool> was_asked_to_stop = false;

// A signalfd would need SIGTSTP blocked in all threads, and the job would inherit that.
void catch_stop_signal() {
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) { was_asked_to_stop = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGTSTP, &action, nullptr);
}

// This lets the thread restore the terminal even after the shell has taken it back.
void block_job_control_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTTOU);
  sigaddset(&signals, SIGTTIN);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

}  // namespace

Screen::Screen(int terminal_fd, std::optional<uid_t> job_user)
    : Screen(duplicate(terminal_fd), job_user) {}

Screen::Screen(Fd terminal, std::optional<uid_t> job_user)
    : output_(terminal, job_user),
      terminal_(std::move(terminal)),
      wake_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
  if (!wake_) throw system_error("eventfd");
  output_.set_size(terminal_.size());
}

Screen::~Screen() { close(); }

void Screen::open(std::function<void()> on_leave) {
  on_leave_ = std::move(on_leave);
  thread_ = std::thread([this] { run(); });
}

void Screen::show(View view) {
  const std::scoped_lock lock(mutex_);
  view_ = std::move(view);
  eventfd_write(wake_.get(), 1);
}

void Screen::close() {
  is_closing_ = true;
  eventfd_write(wake_.get(), 1);
  if (thread_.joinable()) thread_.join();
}

void Screen::run() {
  block_job_control_signals();
  catch_stop_signal();
  Key key = Key::kLeave;
  try {
    key = show_until_user_leaves();
  } catch (const std::exception& error) {
    print_message(error.what());
  }
  terminal_.restore();
  signal(SIGTSTP, SIG_DFL);
  output_.give_back();

  // The whole process group gets the signal, as it would have from the terminal.
  if (key == Key::kInterrupt) kill(0, SIGINT);
  if (key == Key::kQuit) kill(0, SIGQUIT);
  if (key == Key::kLeave) on_leave_();
}

// Returns the key with which the user left, or kNone if close() was called.
Key Screen::show_until_user_leaves() {
  while (!is_closing_) {
    terminal_.follow_foreground();
    if (terminal_.is_taken()) draw();
    const Key key = terminal_.wait_for_key(wake_, kRefreshMs);
    eventfd_t ignored = 0;
    eventfd_read(wake_.get(), &ignored);
    if (key == Key::kSuspend || was_asked_to_stop.exchange(false)) {
      suspend(key == Key::kSuspend);
    } else if (key != Key::kNone) {
      return key;
    }
  }
  return Key::kNone;
}

void Screen::draw() {
  const Size size = terminal_.size();
  output_.set_size(size);
  std::unique_lock lock(mutex_);
  const std::vector<Line> lines = lay_out_screen(view_, output_.last_lines(), size);
  // A terminal that does not read must not hold up show().
  lock.unlock();
  terminal_.draw(lines);
}

// We stop with raise(), since only then is it certain that we have stopped when the call returns.
void Screen::suspend(bool with_job) {
  terminal_.restore();
  signal(SIGTSTP, SIG_IGN);
  if (with_job) kill(0, SIGTSTP);
  signal(SIGTSTP, SIG_DFL);
  raise(SIGTSTP);
  catch_stop_signal();
}

}  // namespace weave::top
