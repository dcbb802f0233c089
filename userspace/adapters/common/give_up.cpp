#include "adapters/common/give_up.h"

#include <atomic>
#include <cstdio>

namespace weave::adapters {

void give_up(const char* adapter, const std::string& reason) {
  static std::atomic<bool> has_printed = false;
  if (has_printed.exchange(true)) return;
  fprintf(stderr, "perf-weave: the %s adapter: %s. The program runs on.\n", adapter,
          reason.c_str());
}

}  // namespace weave::adapters
