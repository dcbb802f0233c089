#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "emit/adapter_api.h"
#include "sources/amd_events.h"
#include "sources/gpus.h"
#include "sources/pmu_event.h"
#include "uapi/weave_provide.h"

namespace weave::sources {
namespace {

class ServedGpus : public Source {
 public:
  ServedGpus(Pmu pmu, Words names) : pmu_(std::move(pmu)), cpus_(pmu_.cpus()) {
    catalogue_.pmu = pmu_.name;
    catalogue_.description = "GPU counters, from serve";
    catalogue_.simulated = !read_value(pmu_.folder + "/caps/simulated").empty();
    if (names.empty() && pmu_.name == amd::kPmu) names = amd::default_events();
    for (const std::string& file : names.empty() ? list_folder(pmu_.folder + "/events") : Words()) {
      if (file.find('.') == std::string::npos) names.push_back(file);
    }
    for (const std::string& given : names) {
      const std::string name = pmu_safe_name(given);
      if (!pmu_.has_event(name))
        throw Error("serve offers no {}/{}/; 'perf weave list' says why, or give it --gpu-metric",
                    pmu_.name, name);
      const PmuEvent& event = events_.emplace_back(pmu_, name);
      catalogue_.add(name, event.unit, "As serve counts it", Kind::kCounter,
                     static_cast<int8_t>(std::lround(std::log10(event.scale))));
    }
  }

  // The module refuses an event that nobody feeds, and a device that it lacks.
  bool find_devices() {
    try {
      while (!events_.empty() && !cpus_.empty() && catalogue_.devices.size() < WEAVE_MAX_DEVICES) {
        open({0, 0, static_cast<uint32_t>(catalogue_.devices.size())});
        catalogue_.devices.push_back(fmt::format("gpu{}", catalogue_.devices.size()));
      }
    } catch (const Error&) {
      return !catalogue_.devices.empty();
    }
    return !catalogue_.devices.empty();
  }

  void select(std::span<const Selection> selections) override {
    open_.clear();
    for (const Selection& selection : selections) open_.emplace_back(selection, open(selection));
  }

  void read(std::vector<Reading>& readings) override {
    for (auto& [selection, counter] : open_) {
      const std::optional<long double> count = counter.read();
      readings.push_back({selection, now_ns(),
                          count ? std::optional(static_cast<uint64_t>(*count)) : std::nullopt});
    }
  }

  std::string caveat() const override {
    return catalogue_.simulated ? "through serve; simulated" : "through serve";
  }

 private:
  PmuCounter open(const Selection& selection) const {
    PmuEvent event = events_[selection.id];
    event.config[2] = uint64_t{1} << selection.device;
    return {event, cpus_[selection.device % cpus_.size()], pmu_.name};
  }

  Pmu pmu_;
  std::vector<int> cpus_;
  std::vector<PmuEvent> events_;
  std::vector<std::pair<Selection, PmuCounter>> open_;
};

}  // namespace

std::unique_ptr<Source> served_gpus(const std::string& pmu, const Words& names) {
  for (const Pmu& found : Pmu::matching(pmu)) {
    if (!ServedGpus(found, {}).find_devices()) break;
    auto source = std::make_unique<ServedGpus>(found, names);
    if (source->find_devices()) return source;
  }
  return nullptr;
}

}  // namespace weave::sources
