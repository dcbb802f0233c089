#include "counters/sources/uncore.h"

#include <cmath>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "counters/sources/uncore_diagnosis.h"

namespace weave::sources {
namespace {

// Readings are integers, so a counter whose factor is a fraction is given in millionths.
constexpr int8_t kFractionExponent = -6;

// Each of our counters is a weighted sum of events of the kernel's PMUs, as uncore_table.cpp
// describes. An event that several counters need is opened only once.
class Uncore : public Source {
 public:
  Uncore(const std::vector<std::string>& user_events, std::string root)
      : root_(std::move(root)), cpu_(CpuModel::find(root_)), sockets_(sockets_of_cpus(root_)) {
    catalog_.pmu = "weave_uncore";
    catalog_.description = "L3, memory, links and energy";
    catalog_.device_term = "devices";
    catalog_.slow = true;  // Each read interrupts the CPU that owns the counter.
    uint32_t id = 0;
    for (const UncoreCounter& known : uncore_counters()) {
      std::vector<Addend> addends = addends_of(known.name);
      if (addends.empty() && known.name == std::string_view("dram_bytes")) {
        addends = addends_of("dram_read_bytes");
        for (const Addend& addend : addends_of("dram_write_bytes")) addends.push_back(addend);
      }
      add_counter(id++, known, std::move(addends));
    }
    for (const std::string& event : user_events) add_user_event(event);
    if (catalog_.counters.empty()) throw Error("{}", why_no_pmu(cpu_, main_pmu(), root_));
  }

  // An event that is still needed stays open, and so keeps its count. If an event cannot be opened,
  // nothing changes.
  void select(std::span<const CounterRef> counters) override {
    std::vector<std::shared_ptr<PmuCounter>> needed(events_.size());
    for (const CounterRef& counter : counters) {
      for (const Addend& addend : addends_[index_of(counter.id)]) {
        if (addend.device != counter.device || needed[addend.event]) continue;
        const KernelEvent& event = events_[addend.event];
        needed[addend.event] =
            event.open ? event.open
                       : std::make_shared<PmuCounter>(event.encoding, event.cpu, event.pmu);
      }
    }
    for (size_t i = 0; i < events_.size(); ++i) events_[i].open = std::move(needed[i]);
    Source::select(counters);
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t start = now_ns();
    for (KernelEvent& event : events_) {
      if (event.open) event.count = event.open->read();
    }
    const uint64_t middle = start + (now_ns() - start) / 2;
    for (const CounterRef& counter : selected_)
      readings.push_back({.of = counter, .time = middle, .value = value_of(counter)});
  }

  std::string caveat() const override {
    const std::string pmu = main_pmu();
    if (const std::string reason = why_no_pmu(cpu_, pmu, root_); !reason.empty())
      return fmt::format("no {}: {}", pmu, reason);
    return warn_of_guessed_dram_events(cpu_);
  }

 private:
  // An event of a kernel PMU, on one CPU.
  struct KernelEvent {
    PmuEvent encoding;
    int cpu;
    std::string pmu;
    std::shared_ptr<PmuCounter> open = {};  // This is null unless a selected counter needs it.
    std::optional<long double> count = {};  // As of the last read.
  };
  // What one event contributes to a counter of one device.
  struct Addend {
    size_t event;  // An index into events_.
    double factor;
    uint32_t device;
  };

  // This is the PMU whose absence we explain to the user.
  std::string main_pmu() const { return expected_pmus(cpu_, root_).front(); }

  size_t index_of(uint32_t id) const {
    return static_cast<size_t>(catalog_.find(id) - catalog_.counters.data());
  }

  // Returns nothing if any of the counter's events has a gap.
  std::optional<uint64_t> value_of(const CounterRef& counter) const {
    const size_t index = index_of(counter.id);
    long double sum = 0;
    for (const Addend& addend : addends_[index]) {
      if (addend.device != counter.device) continue;
      const std::optional<long double>& count = events_[addend.event].count;
      if (!count) return std::nullopt;
      sum += *count * addend.factor;
    }
    return static_cast<uint64_t>(sum / std::pow(10.0L, catalog_.counters[index].exponent));
  }

  // Returns the event's index in events_, after appending the event if it is new.
  size_t add_kernel_event(const Pmu& pmu, const PmuEvent& encoding, int cpu) {
    for (size_t i = 0; i < events_.size(); ++i) {
      if (events_[i].cpu == cpu && events_[i].encoding == encoding) return i;
    }
    events_.push_back({.encoding = encoding, .cpu = cpu, .pmu = pmu.name});
    return events_.size() - 1;
  }

  // Returns an addend for each CPU that each part's PMU lists. amd_l3 lists one CPU of each L3
  // domain, and the counts of other PMUs go to the CPU's socket.
  std::vector<Addend> addends_of(const std::vector<EncodedPart>& parts) {
    std::vector<Addend> addends;
    for (const EncodedPart& part : parts) {
      unsigned domain = 0;
      for (const int cpu : part.pmu.cpus()) {
        const std::string device = part.pmu.name == "amd_l3"
                                       ? fmt::format("l3_{}", domain++)
                                       : fmt::format("socket{}", sockets_[cpu]);
        addends.push_back({.event = add_kernel_event(part.pmu, part.event, cpu),
                           .factor = part.factor,
                           .device = catalog_.add_device(device)});
      }
    }
    return addends;
  }

  // Uses the first of the counter's recipes that works.
  std::vector<Addend> addends_of(std::string_view counter) {
    for (const UncoreRecipe& recipe : uncore_recipes(cpu_, counter)) {
      if (const auto parts = encode_recipe(recipe, root_); !parts.empty()) return addends_of(parts);
    }
    return {};
  }

  void add_counter(uint32_t id, const UncoreCounter& about, std::vector<Addend> addends) {
    if (addends.empty() || catalog_.find(id) != nullptr) return;
    // Millionths of bytes would overflow within minutes.
    const bool is_whole = addends[0].factor == std::floor(addends[0].factor) ||
                          about.unit == std::string_view("bytes");
    Counter& counter = catalog_.add(about.name, about.unit, about.meaning, Kind::kCounter,
                                    is_whole ? int8_t{0} : kFractionExponent);
    counter.id = id;
    for (const Addend& addend : addends) counter.add_device(addend.device);
    addends_.push_back(std::move(addends));
  }

  // `text` is PMU/TERMS/. As in perf, a name such as uncore_imc also stands for uncore_imc_0,
  // uncore_imc_1 and so on.
  void add_user_event(const std::string& text) {
    std::string_view terms = text;
    const std::string pmu_name(take_until(terms, '/'));
    terms = terms.substr(0, terms.rfind('/'));
    std::vector<Pmu> pmus = Pmu::matching(pmu_name, root_);
    if (pmus.empty()) pmus = Pmu::matching(pmu_name + "_[0-9]*", root_);
    if (pmus.empty() || terms.empty())
      throw Error("'{}' is not PMU/EVENT/ with a PMU of this machine. {}", text, kOnlySysfsNames);
    std::vector<EncodedPart> parts;
    for (const Pmu& pmu : pmus) {
      const PmuEvent event(pmu, terms);
      parts.push_back({pmu, event, event.scale});
    }
    std::vector<Addend> addends = addends_of(parts);
    if (addends.empty()) return;
    const std::string name = catalog::pmu_safe_name(fmt::format("{}_{}", pmu_name, terms));
    const std::string& unit = events_[addends[0].event].encoding.unit;
    add_counter(catalog::stable_id(name),
                {.name = name.c_str(),
                 .unit = unit == "Joules" ? "J" : unit.c_str(),
                 .meaning = text.c_str()},
                std::move(addends));
  }

  std::string root_;
  CpuModel cpu_;
  std::map<int, unsigned> sockets_;
  std::vector<KernelEvent> events_;
  std::vector<std::vector<Addend>>
      addends_;  // There is an element for each counter of the catalog.
};

}  // namespace

std::unique_ptr<Source> uncore(const std::vector<std::string>& events, const std::string& root) {
  return std::make_unique<Uncore>(events, root);
}

}  // namespace weave::sources
