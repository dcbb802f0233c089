#include "session/serve.h"

#include "cli/verbs.h"
#include "sources/simulated_gpus.h"

namespace weave::cli {

int serve(const ServeOptions& options) {
  std::vector<std::unique_ptr<sources::Source>> all;
  if (options.simulate) {
    all.push_back(
        sources::simulated_gpus(options.gpus, std::chrono::milliseconds(options.interval_ms)));
  }
  if (all.empty()) {
    throw Error(
        "there is no counter source for this machine's hardware. --simulate serves simulated "
        "GPUs.");
  }
  session::serve(all);
  return 0;
}

}  // namespace weave::cli
