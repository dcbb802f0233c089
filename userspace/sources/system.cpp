#include <array>

#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/host.h"
#include "sources/polled_file.h"

namespace weave::sources {
namespace {

enum Id : uint32_t {
  kUser,
  kKernel,
  kIowait,
  kBusy,
  kIdle,
  kTotal,
  kUsed,
  kAvailable,
  kCached,
  kFirstPressure
};

constexpr const char* kResources[] = {"cpu", "memory", "io"};

class System : public Source {
 public:
  explicit System(const std::string& root)
      : stat_(root + "/proc/stat"), meminfo_(root + "/proc/meminfo") {
    stat_.read();
    catalogue_.pmu = "weave_system";
    catalogue_.description = "CPU time, memory and pressure";
    catalogue_.devices = {"host"};
    const auto time = [&](const char* name, const char* meaning) {
      catalogue_.add(name, "s", meaning, Kind::kCounter, -6);
    };
    time("cpu_user", "CPU time in programs, niced ones too");
    time("cpu_kernel", "CPU time in the kernel, interrupts too");
    time("cpu_iowait", "CPU time idle while a task waited for I/O");
    time("cpu_busy", "CPU time neither idle nor in iowait");
    time("cpu_idle", "CPU time idle, without iowait");
    catalogue_.add("memory_total", "bytes", "MemTotal", Kind::kGauge);
    catalogue_.add("memory_used", "bytes", "MemTotal minus MemAvailable", Kind::kGauge);
    catalogue_.add("memory_available", "bytes", "What can be had without swapping", Kind::kGauge);
    catalogue_.add("memory_cached", "bytes", "The page cache", Kind::kGauge);
    for (const char* resource : kResources) {
      PolledFile file(fmt::format("{}/proc/pressure/{}", root, resource));
      if (!file.try_read()) continue;
      pressure_.push_back(std::move(file));
      for (const auto& [kind, who] : {std::pair("some", "some task"), {"full", "every task"}}) {
        time(fmt::format("{}_stall_{}", resource, kind).c_str(),
             fmt::format("Time in which {} waited for {}", who, resource).c_str());
      }
    }
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    const auto put = [&](uint32_t id, std::optional<uint64_t> value) {
      readings.push_back({{id, 0, 0}, now, value});
    };
    read_cpu(put);
    read_memory(put);
    uint32_t id = kFirstPressure;
    for (PolledFile& file : pressure_) {
      std::string_view text = file.try_read().value_or("");
      for (int kind = 0; kind < 2; ++kind) {
        const std::string_view line = take_until(text, '\n');
        put(id++, to_number(line.substr(line.rfind('=') + 1)));
      }
    }
  }

  std::string caveat() const override {
    return pressure_.empty() ? "no pressure stalls: boot with psi=1" : "";
  }

 private:
  void read_cpu(const auto& put) {
    std::string_view line = stat_.read();
    if (take_word(line) != "cpu") throw Error("/proc/stat does not start with 'cpu'");
    std::array<uint64_t, 8> ticks{};
    for (uint64_t& field : ticks) {
      const auto number = to_number(take_word(line));
      if (!number) throw Error("/proc/stat has too few numbers in its first line");
      field = *number;
    }
    const auto [user, nice, system, idle, iowait, irq, softirq, steal] = ticks;
    const uint64_t kernel = system + irq + softirq;
    const uint64_t totals[] = {user + nice, kernel, iowait, user + nice + kernel + steal, idle};
    for (uint32_t id = kUser; id <= kIdle; ++id) {
      // The kernel's idle and iowait can step back a little, which is no reset.
      highest_[id] = std::max(highest_[id], totals[id]);
      put(id, highest_[id] * tick_us_);
    }
  }

  void read_memory(const auto& put) {
    std::optional<uint64_t> total, available, cached;
    for (std::string_view text = meminfo_.try_read().value_or(""); !text.empty() && !cached;) {
      std::string_view line = take_until(text, '\n');
      const std::string_view key = take_word(line);
      std::optional<uint64_t> bytes = to_number(take_word(line));
      if (bytes) *bytes *= 1024;
      if (key == "MemTotal:") total = bytes;
      if (key == "MemAvailable:") available = bytes;
      if (key == "Cached:") cached = bytes;
    }
    put(kTotal, total);
    put(kUsed, total && available ? std::optional(*total - *available) : std::nullopt);
    put(kAvailable, available);
    put(kCached, cached);
  }

  PolledFile stat_, meminfo_;
  std::vector<PolledFile> pressure_;
  std::array<uint64_t, kIdle + 1> highest_{};
  uint64_t tick_us_ = 1'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
};

}  // namespace

std::unique_ptr<Source> system(const std::string& root) { return std::make_unique<System>(root); }

}  // namespace weave::sources
