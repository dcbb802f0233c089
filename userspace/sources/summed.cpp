#include "sources/summed.h"

#include <functional>
#include <map>

#include "base/error.h"
#include "base/file.h"
#include "emit/adapter_api.h"
#include "sources/host.h"

namespace weave::sources {
namespace {

struct Addressing {
  std::vector<Term> terms;
  std::function<uint64_t(uint32_t device)> config1_of;
  std::function<bool(std::string_view name)> in_sum;
};

class Summed : public Source {
 public:
  Summed(std::unique_ptr<Source> parts, Addressing addressing)
      : parts_(std::move(parts)), addressing_(std::move(addressing)) {
    catalogue_ = parts_->catalogue();
    catalogue_.devices = {"host"};
    catalogue_.device_term = "hosts";
    catalogue_.terms = addressing_.terms;
    for (Counter& counter : catalogue_.counters)
      counter.term_max.assign(catalogue_.terms.size(), UINT16_MAX);
  }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
    if (selections.empty()) last_.clear();
  }

  void read(std::vector<Reading>& readings) override {
    std::erase_if(totals_, [&](const auto& total) {
      return std::ranges::none_of(selections_, [&](const Selection& s) {
        return total.first == std::pair(s.id, s.config1);
      });
    });
    if (selections_.empty()) return;
    const uint64_t now = now_ns();
    const std::map<Key, uint64_t> amounts = read_parts();
    for (const Selection& selection : selections_) {
      const auto amount = amounts.find({selection.id, selection.config1});
      if (amount == amounts.end()) {
        readings.push_back({selection, now, std::nullopt});  // There is no such device now.
        continue;
      }
      uint64_t& total = totals_[amount->first];
      total = (is_gauge(selection.id) ? 0 : total) + amount->second;
      readings.push_back({selection, now, total});
    }
  }

 private:
  using Key = std::pair<uint32_t, uint64_t>;  // id, config1
  struct Part {
    uint64_t value;
    bool in_sum;
  };

  bool is_gauge(uint32_t id) const { return catalogue_.counters[id].kind == Kind::kGauge; }

  // Increases and levels. Summing increases keeps a device that goes from taking its counts along.
  std::map<Key, uint64_t> read_parts() {
    buffer_.clear();
    parts_->read(buffer_);
    std::map<Key, uint64_t> amounts;
    std::map<Key, Part> seen;
    for (const Reading& reading : buffer_) {
      const uint32_t id = reading.of.id;
      if (!reading.value || std::ranges::count(selections_, id, &Selection::id) == 0) continue;
      const Key key = {id, addressing_.config1_of(reading.of.device)};
      const uint64_t value = *reading.value;
      if (!last_.contains(key)) last_[key] = {value, addressing_.in_sum(reading.instance)};
      Part& part = last_[key];
      const uint64_t amount = is_gauge(id) || value < part.value ? value : value - part.value;
      part.value = value;
      seen[key] = part;
      amounts[key] += amount;
      if (part.in_sum) amounts[{id, 0}] += amount;
    }
    last_ = std::move(seen);
    return amounts;
  }

  std::unique_ptr<Source> parts_;
  Addressing addressing_;
  std::vector<Selection> selections_;
  std::vector<Reading> buffer_;
  std::map<Key, Part> last_;
  std::map<Key, uint64_t> totals_;
};

}  // namespace

std::unique_ptr<Source> network_pmu() {
  return std::make_unique<Summed>(network(), Addressing{{{"ifindex", 0, 16}},
                                                        [](uint32_t index) { return index; },
                                                        [](std::string_view) { return true; }});
}

std::unique_ptr<Source> disk_pmu() {
  const auto config1_of = [](uint32_t device) -> uint64_t {
    return device >> 20 | uint64_t{device & 0xfffff} << 16;
  };
  const auto stands_alone = [](std::string_view name) {
    return !name.starts_with("loop") &&
           list_folder(fmt::format("/sys/class/block/{}/slaves", name)).empty();
  };
  return std::make_unique<Summed>(
      disks(), Addressing{{{"major", 0, 16}, {"minor", 16, 16}}, config1_of, stands_alone});
}

}  // namespace weave::sources
