#include "sources/simulated_gpus.h"

#include <fmt/core.h>

#include "emit/adapter_api.h"
#include "sources/amd_events.h"

namespace weave::sources {
namespace {

constexpr amd::Shape kShape = {.engines = 4, .arrays = 2, .processors = 4};

uint64_t value_after(uint64_t elapsed_ns, const Selection& selection) {
  const uint64_t cycles = elapsed_ns / 10 * (10 + selection.device);
  if (selection.id == amd::kGrbmCount) return cycles;
  if (selection.id == amd::kGrbmGuiActive) return cycles / 4 * 3;

  const uint64_t whole = cycles / 1000 * selection.id;
  if (amd::selects_whole_gpu(selection.config1)) return whole;
  const amd::Shape shape = amd::shape_of(*amd::find_event(selection.id), kShape);
  return whole / shape.engines / shape.arrays / shape.processors;
}

class SimulatedGpus : public Source {
 public:
  explicit SimulatedGpus(unsigned count) {
    catalogue_ = amd::catalogue(count, kShape);
    catalogue_.simulated = true;
    catalogue_.description = fmt::format("{} simulated GPU{}", count, count == 1 ? "" : "s");
  }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    for (const Selection& selection : selections_) {
      readings.push_back({selection, now, value_after(now - started_, selection)});
    }
  }

 private:
  uint64_t started_ = now_ns();
  std::vector<Selection> selections_;
};

}  // namespace

std::unique_ptr<Source> simulated_gpus(unsigned count) {
  return std::make_unique<SimulatedGpus>(count);
}

}  // namespace weave::sources
