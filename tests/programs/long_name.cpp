// An adapter that dispatches one kernel, named on the command line, every 20 ms until it is killed.
#include <unistd.h>

#include <cstdio>

#include "adapters/common/sender.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  static auto& sender = *new weave::adapters::Sender(weave::adapters::kAmdStreams);
  weave_dispatch_record dispatch{};
  dispatch.kernel_id = sender.kernel_id(argv[1]);
  puts("running");
  fflush(stdout);
  for (;;) {
    dispatch.start_ts = weave::now_ns();
    usleep(20'000);
    dispatch.end_ts = weave::now_ns();
    sender.add(dispatch);
  }
}
