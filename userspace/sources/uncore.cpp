#include "sources/uncore.h"

#include <cmath>

#include "base/error.h"
#include "base/file.h"
#include "emit/adapter_api.h"

namespace weave::sources {
namespace {

constexpr int8_t kScaledExponent = -6;

class Uncore : public Source {
 public:
  Uncore(const Words& events, std::string root)
      : root_(std::move(root)), cpu_(CpuModel::find(root_)), sockets_(sockets_of_cpus(root_)) {
    catalogue_.pmu = "weave_uncore";
    catalogue_.description = "L3, memory, links and energy";
    catalogue_.device_term = "devices";
    catalogue_.slow = true;  // Each read interrupts the CPU that owns the counter.
    uint32_t id = 0;
    for (const UncoreCounter& known : uncore_counters()) {
      Parts parts = parts_of(known.name);
      if (parts.empty() && known.name == std::string_view("dram_bytes")) {
        parts = parts_of("dram_read_bytes");
        std::ranges::copy(parts_of("dram_write_bytes"), std::back_inserter(parts));
      }
      add_counter(id++, known.name, known.unit, known.meaning, parts);
    }
    for (const std::string& event : events) add_event(event);
    if (catalogue_.counters.empty()) throw Error("{}", why_no_pmu(cpu_, main_pmu(), root_));
  }

  // Counters that stay open keep their counts, and those that share an event share its counter.
  void select(std::span<const Selection> selections) override {
    std::map<Key, Open> kept;
    for (const Selection& selection : selections) {
      for (const Part& part : parts_[selection.id]) {
        if (part.device != selection.device || kept.contains(part.key)) continue;
        const auto known = open_.find(part.key);
        kept[part.key] =
            known != open_.end()
                ? known->second
                : Open{std::make_shared<PmuCounter>(part.key.first, part.key.second, part.pmu), {}};
      }
    }
    open_ = std::move(kept);
    selections_.assign(selections.begin(), selections.end());
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t before = now_ns();
    for (auto& [key, open] : open_) open.count = open.counter->read();
    const uint64_t time = before + (now_ns() - before) / 2;
    for (const Selection& selection : selections_) {
      std::optional<long double> sum = 0;
      for (const Part& part : parts_[selection.id]) {
        if (part.device != selection.device) continue;
        const std::optional<long double>& count = open_.at(part.key).count;
        sum = sum && count ? std::optional(*sum + *count * part.factor) : std::nullopt;
      }
      const long double unit = std::pow(10.0L, catalogue_.find(selection.id)->exponent);
      readings.push_back({selection, time,
                          sum ? std::optional(static_cast<uint64_t>(*sum / unit)) : std::nullopt});
    }
  }

  std::string caveat() const override {
    const bool has_main =
        is_supported(cpu_, main_pmu()) && !Pmu::matching(main_pmu() + "*", root_).empty();
    return has_main ? ""
                    : fmt::format("no {}: {}", main_pmu(), why_no_pmu(cpu_, main_pmu(), root_));
  }

 private:
  using Key = std::pair<PmuEvent, int>;
  struct Part {
    Key key;
    std::string pmu;
    double factor;
    uint32_t device;
  };
  using Parts = std::vector<Part>;
  struct Open {
    std::shared_ptr<PmuCounter> counter;
    std::optional<long double> count;
  };

  std::string main_pmu() const { return cpu_.vendor == "GenuineIntel" ? "uncore_imc" : "amd_l3"; }

  void add_parts(const Pmu& pmu, const std::string& terms, double factor, Parts& parts) {
    const PmuEvent event(pmu, terms);
    unsigned domain = 0;
    for (const int cpu : pmu.cpus()) {
      const std::string name = pmu.name == "amd_l3" ? fmt::format("l3_{}", domain++)
                                                    : fmt::format("socket{}", sockets_[cpu]);
      std::vector<std::string>& devices = catalogue_.devices;
      const auto device = static_cast<uint32_t>(std::ranges::find(devices, name) - devices.begin());
      if (device == devices.size()) devices.push_back(name);
      parts.push_back({{event, cpu}, pmu.name, factor != 0 ? factor : event.scale, device});
    }
  }

  Parts parts_of(std::string_view counter) {
    Parts parts;
    for (const std::vector<UncorePart>& recipe : uncore_recipes(cpu_, counter)) {
      try {
        for (const UncorePart& part : recipe) {
          for (const Pmu& pmu : Pmu::matching(part.pmu, root_)) {
            if (part.terms.find('=') != std::string::npos || pmu.has_event(part.terms))
              add_parts(pmu, part.terms, part.factor, parts);
          }
        }
      } catch (const Error&) {
        parts.clear();  // An older kernel's format has too few bits for this CPU's events.
      }
      if (!parts.empty()) break;
    }
    return parts;
  }

  void add_counter(uint32_t id, const std::string& name, const std::string& unit,
                   const std::string& meaning, const Parts& parts) {
    if (parts.empty() || parts_.contains(id)) return;
    const bool whole = parts[0].factor == std::floor(parts[0].factor);
    Counter& counter =
        catalogue_.add(name, unit, meaning, Kind::kCounter, whole ? int8_t{0} : kScaledExponent);
    counter.id = id;
    for (const Part& part : parts) counter.devices.push_back(part.device);
    parts_[id] = parts;
  }

  void add_event(const std::string& text) {
    std::string_view terms = text;
    const std::string pmu(take_until(terms, '/'));
    terms = terms.substr(0, terms.rfind('/'));
    std::vector<Pmu> pmus = Pmu::matching(pmu, root_);
    if (pmus.empty()) pmus = Pmu::matching(pmu + "_[0-9]*", root_);
    if (pmus.empty() || terms.empty())
      throw Error("'{}' is not PMU/EVENT/ with a PMU of this machine", text);
    Parts parts;
    for (const Pmu& one : pmus) add_parts(one, std::string(terms), 0, parts);
    const std::string name = pmu_safe_name(fmt::format("{}_{}", pmu, terms));
    const std::string unit = parts.empty() ? "" : parts[0].key.first.unit;
    add_counter(stable_id(name), name, unit == "Joules" ? "J" : unit, text, parts);
  }

  std::string root_;
  CpuModel cpu_;
  std::map<int, unsigned> sockets_;
  std::map<uint32_t, Parts> parts_;
  std::map<Key, Open> open_;
  std::vector<Selection> selections_;
};

}  // namespace

std::map<int, unsigned> sockets_of_cpus(const std::string& root) {
  std::map<int, unsigned> sockets;
  for (const int cpu : parse_cpu_list(read_value(root + "/sys/devices/system/cpu/online"))) {
    sockets[cpu] =
        to_number<unsigned>(
            read_value(fmt::format("{}/sys/devices/system/cpu/cpu{}/topology/physical_package_id",
                                   root, cpu)))
            .value_or(0);
  }
  return sockets;
}

std::string why_no_pmu(const CpuModel& cpu, const std::string& pmu, const std::string& root) {
  if (!is_supported(cpu, pmu) || cpu.vendor.empty())
    return fmt::format("unsupported CPU ({}); --uncore.events takes any event of 'perf list'",
                       cpu.describe());
  if (cpu.is_virtual)
    return "this is a virtual machine, which is given no such PMU; run on the host";
  const std::string driver = pmu == "power"        ? "rapl"
                             : pmu == "uncore_imc" ? "intel_uncore"
                                                   : "amd_uncore";
  if (pmu == "amd_umc" && !Pmu::matching("amd_df", root).empty())
    return "this kernel's driver is too old; use Linux 6.7 or later";
  if (access(fmt::format("{}/sys/module/{}", root, driver).c_str(), F_OK) != 0)
    return "the driver is not loaded; run 'sudo modprobe " + driver + "'";
  return fmt::format("{} is loaded but offers none; use a kernel that knows this CPU ({})", driver,
                     cpu.describe());
}

std::unique_ptr<Source> uncore(const Words& events, const std::string& root) {
  return std::make_unique<Uncore>(events, root);
}

}  // namespace weave::sources
