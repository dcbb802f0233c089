// Shows the latest view on the terminal, from a thread of its own, and acts on the user's keys.
#pragma once

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "top/kept_output.h"
#include "top/layout.h"
#include "top/terminal.h"

namespace weave::top {

// Only one may live at a time.
class Screen {
 public:
  // Starts to keep the output, so it must come before the job and any thread. Throws Error.
  Screen(int terminal_fd, std::optional<uid_t> job_user);
  ~Screen();

  // Takes the terminal. The signals that end us must be blocked by now. When the user leaves with a
  // key, the screen closes itself and calls `on_leave` on its own thread.
  void open(std::function<void()> on_leave);
  // Any thread may call this.
  void show(View view);
  // Restores the terminal, and prints the output that was kept.
  void close();

 private:
  Screen(Fd terminal, std::optional<uid_t> job_user);

  void run();
  Terminal::Key show_until_user_leaves();
  void draw();
  void suspend(bool with_job);

  KeptOutput output_;
  Terminal terminal_;
  const Fd wake_;  // An eventfd.
  std::function<void()> on_leave_;
  std::mutex mutex_;  // It guards the view.
  View view_;
  std::atomic<bool> is_closing_ = false;
  std::thread thread_;
};

}  // namespace weave::top
