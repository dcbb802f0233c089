#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/gpu_metrics.h"
#include "sources/gpus.h"
#include "sources/polled_file.h"

namespace weave::sources {
namespace {

struct Column {
  const char *name, *unit, *meaning;
  int8_t exponent;
  const char* files = "";  // The fallbacks, under the device or its hwmon.
  uint64_t divisor = 1;
};

constexpr uint32_t kVram = kGpuMetrics;

// In the order of GpuMetric.
constexpr Column kColumns[] = {
    {"load", "%", "The firmware's mean of time busy", 0, "gpu_busy_percent"},
    {"memory_load", "%", "The same for the memory controllers", 0, "mem_busy_percent"},
    {"power", "W", "Power of the board, or of an APU's whole socket", -3,
     "power1_average power1_input", 1000},
    {"gfx_power", "W", "Power of an APU's GPU", -3},
    {"energy", "J", "Energy of the board", -6, "energy1_input"},
    {"gfx_clock", "MHz", "The shaders' clock", 0, "freq1_input", 1'000'000},
    {"memory_clock", "MHz", "The memory's clock", 0, "freq2_input", 1'000'000},
    {"edge_temperature", "C", "At the die's edge; on an APU, of its GPU", -3, "temp1_input"},
    {"junction_temperature", "C", "At the hottest spot", -3, "temp2_input"},
    {"memory_temperature", "C", "Of the memory", -3, "temp3_input"},
    {"throttling", "", "1 while any limit slows it", 0},
    {"throttle_ticks", "", "The firmware's ticks in which a limit slowed it, summed over limits",
     0},
    {"vram_used", "bytes", "Video memory in use", 0, "mem_info_vram_used"},
};

class Card {
 public:
  explicit Card(const std::string& folder)
      : table_(folder + "/gpu_metrics"), state_(folder + "/power/runtime_status") {
    const Words monitors = list_folder(folder + "/hwmon");
    for (const Column& column : kColumns) {
      PolledFile& file = files_.emplace_back();
      for (const std::string& name : split(column.files, " ")) {
        if (!file) file = PolledFile(fmt::format("{}/{}", folder, name));
        if (!file && !monitors.empty())
          file = PolledFile(fmt::format("{}/hwmon/{}/{}", folder, monitors[0], name));
      }
    }
  }

  // Reading would wake a suspended GPU, and keep it awake.
  void refresh() {
    metrics_ = {};
    asleep_ = state_.try_read().value_or("").starts_with("suspend");
    const auto table = asleep_ ? std::nullopt : table_.try_read();
    try {
      if (table) metrics_ = parse_gpu_metrics(std::as_bytes(std::span(*table)));
      is_apu_ = table && (*table)[2] != 1;
    } catch (const Error& error) {
      problem = error.what();
    }
    if (std::optional<uint64_t>& energy = metrics_[kEnergy]) {
      // Some firmware counts in 32 bits.
      if (*energy < last_energy_ && last_energy_ <= UINT32_MAX) wrapped_ += uint64_t{1} << 32;
      last_energy_ = *energy;
      energy = static_cast<uint64_t>(static_cast<long double>(*energy + wrapped_) * 1e6L / 65536);
    }
  }

  std::optional<uint64_t> value(uint32_t id) {
    if (asleep_) return std::nullopt;
    const std::optional<uint64_t> own = id < kVram ? metrics_[id] : std::nullopt;
    // APUs' tables differ in these two units, and only the driver knows which it has.
    if (own && !(is_apu_ && (id == kLoad || id == kPower))) return own;
    const std::optional<uint64_t> fallback = files_[id].number();
    return fallback ? std::optional(*fallback / kColumns[id].divisor) : own;
  }

  bool may_have(uint32_t id) {
    return asleep_ ? static_cast<bool>(files_[id]) : value(id).has_value();
  }

  std::string problem;

 private:
  PolledFile table_, state_;
  std::vector<PolledFile> files_;
  GpuMetrics metrics_;
  bool asleep_ = false, is_apu_ = false;
  uint64_t last_energy_ = 0, wrapped_ = 0;
};

class AmdgpuSysfs : public Source {
 public:
  explicit AmdgpuSysfs(const std::string& root) {
    catalogue_.pmu = "weave_amdgpu";
    catalogue_.description = "AMD GPUs' firmware";
    catalogue_.device_term = "gpus";
    catalogue_.slow = true;
    for (const std::string& name : list_folder(root + "/sys/class/drm")) {
      const std::string folder = fmt::format("{}/sys/class/drm/{}/device", root, name);
      if (!name.starts_with("card") || !to_number(name.substr(4)) ||
          read_value(folder + "/vendor") != "0x1002")
        continue;
      catalogue_.devices.push_back(fmt::format("gpu{}", cards_.size()));
      cards_.emplace_back(folder).refresh();
    }
    for (uint32_t id = 0; id < std::size(kColumns); ++id) {
      std::vector<uint32_t> devices;
      for (uint32_t card = 0; card < cards_.size(); ++card) {
        if (cards_[card].may_have(id)) devices.push_back(card);
      }
      if (devices.empty()) continue;
      const Column& c = kColumns[id];
      Counter& counter = catalogue_.add(
          c.name, c.unit, c.meaning,
          id == kEnergy || id == kThrottleTicks ? Kind::kCounter : Kind::kGauge, c.exponent);
      counter.id = id;
      counter.devices = std::move(devices);
    }
    if (catalogue_.counters.empty()) throw Error("there is no amdgpu device in /sys/class/drm");
  }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
  }

  void read(std::vector<Reading>& readings) override {
    for (uint32_t card = 0; card < cards_.size(); ++card) {
      if (std::ranges::count(selections_, card, &Selection::device) == 0) continue;
      cards_[card].refresh();
      const uint64_t now = now_ns();
      for (const Selection& selection : selections_) {
        if (selection.device == card)
          readings.push_back({selection, now, cards_[card].value(selection.id)});
      }
    }
  }

  std::string caveat() const override {
    const auto odd =
        std::ranges::find_if(cards_, [](const Card& card) { return !card.problem.empty(); });
    return odd == cards_.end() ? "" : odd->problem + ", so hwmon is read";
  }

 private:
  std::vector<Card> cards_;
  std::vector<Selection> selections_;
};

}  // namespace

std::unique_ptr<Source> amdgpu_sysfs(const std::string& root) {
  return std::make_unique<AmdgpuSysfs>(root);
}

}  // namespace weave::sources
