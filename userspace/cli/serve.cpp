#include "session/serve.h"

#include "base/text.h"
#include "cli/verbs.h"
#include "sources/simulated_gpus.h"
#include "sources/summed.h"

namespace weave::cli {

int serve(const ServeOptions& options) {
  std::vector<std::unique_ptr<sources::Source>> all;
  if (options.simulate) all.push_back(sources::simulated_gpus(options.gpus));
  for (const auto make : {sources::network_pmu, sources::disk_pmu}) {
    try {
      all.push_back(make());
    } catch (const Error& error) {
      tell(fmt::format("warning: {}", error.what()));
    }
  }
  session::serve(all, std::chrono::milliseconds(options.interval_ms));
  return 0;
}

}  // namespace weave::cli
