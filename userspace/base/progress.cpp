#include "base/progress.h"

#include <unistd.h>

#include <cstdio>

namespace weave {

Progress::Progress() {
  using namespace std::chrono_literals;
  if (isatty(STDERR_FILENO) == 0) return;
  shown_ = std::async(std::launch::async, [ended = end_.get_future()] {
    if (ended.wait_for(500ms) == std::future_status::ready) return;
    do {
      fprintf(stderr, "\r\033[K%s", what_.load());
      if (const uint64_t total = total_)
        fprintf(stderr, " %d %%", static_cast<int>(100 * std::min(done_.load(), total) / total));
    } while (ended.wait_for(200ms) != std::future_status::ready);
    fputs("\r\033[K", stderr);
  });
}

Progress::~Progress() { end_.set_value(); }

}  // namespace weave
