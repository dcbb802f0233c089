#include "counters/sources/simulated_gpus.h"

#include <fmt/core.h>

#include "base/clock.h"
#include "catalog/amd_events.h"

namespace weave::sources {
namespace {

constexpr catalog::amd::Topology kTopology = {.engines = 4, .arrays = 2, .processors = 4};

uint64_t value_after(uint64_t elapsed_ns, const CounterRef& counter) {
  const uint64_t cycles = elapsed_ns / 10 * (10 + counter.device);
  if (counter.id == catalog::amd::kGrbmCount) return cycles;
  if (counter.id == catalog::amd::kGrbmGuiActive) return cycles / 4 * 3;

  const uint64_t whole_gpu = cycles / 1000 * counter.id;
  if (catalog::amd::selects_whole_gpu(counter.config1)) return whole_gpu;
  const catalog::amd::Topology instances =
      catalog::amd::instances_of(*catalog::amd::find_event(counter.id), kTopology);
  return whole_gpu / instances.engines / instances.arrays / instances.processors;
}

class SimulatedGpus : public Source {
 public:
  explicit SimulatedGpus(unsigned count) {
    catalog_ = catalog::amd::catalog(count, kTopology);
    catalog_.simulated = true;
    catalog_.description = fmt::format("{} simulated GPU{}", count, count == 1 ? "" : "s");
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    for (const CounterRef& counter : selected_) {
      readings.push_back(
          {.of = counter, .time = now, .value = value_after(now - started_, counter)});
    }
  }

 private:
  uint64_t started_ = now_ns();
};

}  // namespace

std::unique_ptr<Source> simulated_gpus(unsigned count) {
  return std::make_unique<SimulatedGpus>(count);
}

}  // namespace weave::sources
