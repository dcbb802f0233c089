#include "counters/sources/summed.h"

#include <map>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "counters/sources/host.h"

namespace weave::sources {
namespace {

constexpr uint8_t kTermBits = 16;
constexpr uint64_t kSumOfAll = 0;  // The config1 of an event that has no terms.

// How the events of a PMU name the devices of a source.
struct Addressing {
  std::span<const catalog::Term> terms;
  uint64_t (*config1_of)(uint32_t device);
  bool (*is_in_sum)(std::string_view name);  // Whether an event with no terms includes the device.
};

// We add up each device's increases, and not its totals. Otherwise the sum would fall whenever a
// device went away or was reset.
class Summed : public Source {
 public:
  Summed(std::unique_ptr<Source> inner, const Addressing& addressing)
      : inner_(std::move(inner)),
        config1_of_(addressing.config1_of),
        is_in_sum_(addressing.is_in_sum) {
    catalog_ = inner_->catalog();
    catalog_.add_device("host");
    catalog_.device_term = "hosts";
    for (const catalog::Term& term : addressing.terms) catalog_.terms.push_back(term);
    for (Counter& counter : catalog_.counters)
      counter.term_max = std::vector<uint16_t>(catalog_.terms.size(), UINT16_MAX);
  }

  void select(std::span<const CounterRef> counters) override {
    Source::select(counters);
    if (counters.empty()) previous_.clear();
  }

  void read(std::vector<Reading>& readings) override {
    std::erase_if(totals_, [&](const auto& total) { return !is_selected(total.first); });
    if (selected_.empty()) return;
    const uint64_t now = now_ns();
    const std::map<Key, uint64_t> amounts = read_amounts();
    for (const CounterRef& counter : selected_) {
      std::optional<uint64_t> value;  // It stays empty if there is no such device at present.
      if (const auto amount = amounts.find({counter.id, counter.config1});
          amount != amounts.end()) {
        uint64_t& total = totals_[amount->first];
        value = total = (is_gauge(counter.id) ? 0 : total) + amount->second;
      }
      readings.push_back({.of = counter, .time = now, .value = value});
    }
  }

 private:
  using Key = std::pair<uint32_t, uint64_t>;  // An event's id and its config1.
  struct DeviceValue {
    uint64_t value;
    bool is_in_sum;  // We remember this, because finding it out may mean reading sysfs.
  };

  bool is_gauge(uint32_t id) const { return catalog_.counters[id].kind == Kind::kGauge; }

  bool is_selected(const Key& key) const {
    for (const CounterRef& counter : selected_) {
      if (key == Key(counter.id, counter.config1)) return true;
    }
    return false;
  }

  bool is_selected_on_any_device(uint32_t id) const {
    for (const CounterRef& counter : selected_) {
      if (counter.id == id) return true;
    }
    return false;
  }

  // Returns each counter's increase since the last call, and each gauge's level, both for each
  // device and for the sum.
  std::map<Key, uint64_t> read_amounts() {
    inner_readings_.clear();
    inner_->read(inner_readings_);
    std::map<Key, uint64_t> amounts;
    std::map<Key, DeviceValue> current;
    for (const Reading& reading : inner_readings_) {
      const uint32_t id = reading.of.id;
      if (!reading.value || !is_selected_on_any_device(id)) continue;
      const Key key = {id, config1_of_(reading.of.device)};
      const uint64_t value = *reading.value;
      if (!previous_.contains(key)) previous_[key] = {value, is_in_sum_(reading.instance)};
      DeviceValue& last = previous_[key];
      const bool was_reset = value < last.value;
      const uint64_t amount = is_gauge(id) || was_reset ? value : value - last.value;
      last.value = value;
      current[key] = last;
      amounts[key] += amount;
      if (last.is_in_sum) amounts[{id, kSumOfAll}] += amount;
    }
    previous_ = std::move(current);
    return amounts;
  }

  std::unique_ptr<Source> inner_;
  decltype(Addressing::config1_of) config1_of_;
  decltype(Addressing::is_in_sum) is_in_sum_;
  std::vector<Reading> inner_readings_;
  std::map<Key, DeviceValue> previous_;
  std::map<Key, uint64_t> totals_;
};

uint64_t config1_of_disk(uint32_t number) {
  const uint64_t major = number >> kMinorBits, minor = number & ((1U << kMinorBits) - 1);
  return major | minor << kTermBits;
}

// The I/O of a loop device, or of one that is stacked on others, is counted again further down.
bool is_physical_disk(std::string_view name) {
  return !name.starts_with("loop") &&
         list_folder(fmt::format("/sys/class/block/{}/slaves", name)).empty();
}

}  // namespace

std::unique_ptr<Source> network_pmu() {
  const catalog::Term terms[] = {{"ifindex", 0, kTermBits}};
  return std::make_unique<Summed>(
      network(), Addressing{.terms = terms,
                            .config1_of = [](uint32_t ifindex) { return uint64_t{ifindex}; },
                            .is_in_sum = [](std::string_view) { return true; }});
}

std::unique_ptr<Source> disk_pmu() {
  const catalog::Term terms[] = {{"major", 0, kTermBits}, {"minor", kTermBits, kTermBits}};
  return std::make_unique<Summed>(
      disks(),
      Addressing{.terms = terms, .config1_of = config1_of_disk, .is_in_sum = is_physical_disk});
}

}  // namespace weave::sources
