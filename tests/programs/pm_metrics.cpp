// Asks the real CUPTI, which needs no GPU for this, whether a chip can sample our default metrics
// in one pass. Prints those that it has. Usage: pm-metrics CHIP
#include "base/error.h"
#include "sources/plugins/cuda_metrics.h"
#include "sources/plugins/pm_sampling.h"

int main(int /*argc*/, char** argv) {
  using namespace weave::sources;
  weave::Words all;
  for (const CudaMetric& metric : kCudaMetrics) {
    try {
      const PmMetrics one(argv[1], {}, {metric.metric});
      all.push_back(metric.metric);
      puts(metric.name.c_str());
    } catch (const weave::Error& error) {
      fprintf(stderr, "%s\n", error.what());
    }
  }
  return PmMetrics(argv[1], {}, all).config.empty() ? 1 : 0;
}
