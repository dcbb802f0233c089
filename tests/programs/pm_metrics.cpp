// Asks the real CUPTI whether a chip can sample our default metrics in one pass, and prints the
// names of those that the chip has. CUPTI needs no GPU for this.
//
// Usage: pm-metrics CHIP
#include <cstdio>
#include <string>
#include <vector>

#include "base/error.h"
#include "counters/sources/plugins/cuda_metrics.h"
#include "counters/sources/plugins/pm_sampling.h"

int main(int /*argc*/, char** argv) {
  using namespace weave::sources;
  std::vector<std::string> available;
  for (const CudaMetric& metric : kCudaMetrics) {
    const std::string cupti_name(metric.cupti_name);
    try {
      const PmMetrics trial(argv[1], {}, {cupti_name});
      available.push_back(cupti_name);
      fmt::print("{}\n", metric.name);
    } catch (const weave::Error& error) {
      fprintf(stderr, "%s\n", error.what());
    }
  }
  return PmMetrics(argv[1], {}, available).config.empty() ? 1 : 0;
}
