// Reads the whole machine's CPU time, memory and pressure stalls from /proc.
#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/error.h"
#include "base/strings.h"
#include "counters/sources/host.h"
#include "counters/sources/polled_file.h"

namespace weave::sources {
namespace {

// The counters are added to the catalog in this order.
enum Id : uint32_t {
  kUser,
  kKernel,
  kIowait,
  kBusy,
  kIdle,
  kMemoryTotal,
  kMemoryUsed,
  kMemoryAvailable,
  kMemoryCached,
  kFirstPressure
};

constexpr const char* kResources[] = {"cpu", "memory", "io"};

class System : public Source {
 public:
  explicit System(const std::string& root)
      : stat_(root + "/proc/stat"), meminfo_(root + "/proc/meminfo") {
    stat_.read();  // This throws if the file is missing.
    catalog_.pmu = "weave_system";
    catalog_.description = "CPU time, memory and pressure";
    catalog_.add_device("host");
    const auto add_time = [&](std::string_view name, std::string_view meaning) {
      catalog_.add(name, "s", meaning, Kind::kCounter, -6);
    };
    add_time("cpu_user", "CPU time in programs, niced ones too");
    add_time("cpu_kernel", "CPU time in the kernel, interrupts too");
    add_time("cpu_iowait", "CPU time idle while a task waited for I/O");
    add_time("cpu_busy", "CPU time neither idle nor in iowait");
    add_time("cpu_idle", "CPU time idle, without iowait");
    catalog_.add("memory_total", "bytes", "MemTotal", Kind::kGauge);
    catalog_.add("memory_used", "bytes", "MemTotal minus MemAvailable", Kind::kGauge);
    catalog_.add("memory_available", "bytes", "What can be had without swapping", Kind::kGauge);
    catalog_.add("memory_cached", "bytes", "The page cache", Kind::kGauge);
    for (const char* resource : kResources) {
      PolledFile file(fmt::format("{}/proc/pressure/{}", root, resource));
      const std::optional<std::string_view> text = file.try_read();
      if (!text) continue;
      const auto add_stall = [&](const char* kind, const char* who) {
        add_time(fmt::format("{}_stall_{}", resource, kind),
                 fmt::format("Time in which {} waited for {}", who, resource));
      };
      // Before Linux 5.13, the CPU's file has no line for "full".
      const bool has_full = text->find("full") != std::string_view::npos;
      add_stall("some", "some task");
      if (has_full) add_stall("full", "every task");
      pressure_.push_back({.file = std::move(file), .lines = has_full ? 2 : 1});
    }
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    const auto append = [&](uint32_t id, std::optional<uint64_t> value) {
      readings.push_back({.of = {.id = id}, .time = now, .value = value});
    };
    read_cpu(append);
    read_memory(append);
    read_pressure(append);
  }

  std::string caveat() const override {
    return pressure_.empty() ? "no pressure stalls: boot with psi=1" : "";
  }

 private:
  struct Pressure {
    PolledFile file;
    int lines;
  };

  void read_cpu(const auto& append) {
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
      // The kernel's idle and iowait times can step back a little. That must not look like a reset.
      highest_ticks_[id] = std::max(highest_ticks_[id], totals[id]);
      append(id, highest_ticks_[id] * tick_us_);
    }
  }

  void read_memory(const auto& append) {
    std::optional<uint64_t> total, available, cached;
    // Of the lines that we want, Cached comes last, so we stop there.
    for (std::string_view text = meminfo_.try_read().value_or(""); !text.empty() && !cached;) {
      std::string_view line = take_until(text, '\n');
      const std::string_view key = take_word(line);
      std::optional<uint64_t> bytes = to_number(take_word(line));
      if (bytes) *bytes *= 1024;
      if (key == "MemTotal:") total = bytes;
      if (key == "MemAvailable:") available = bytes;
      if (key == "Cached:") cached = bytes;
    }
    append(kMemoryTotal, total);
    append(kMemoryUsed, total && available ? std::optional(*total - *available) : std::nullopt);
    append(kMemoryAvailable, available);
    append(kMemoryCached, cached);
  }

  // Each file has a line for "some", and most have one for "full". Both end with
  // "total=MICROSECONDS".
  void read_pressure(const auto& append) {
    uint32_t id = kFirstPressure;
    for (auto& [file, lines] : pressure_) {
      std::string_view text = file.try_read().value_or("");
      for (int i = 0; i < lines; ++i) {
        const std::string_view line = take_until(text, '\n');
        append(id++, to_number(line.substr(line.rfind('=') + 1)));
      }
    }
  }

  PolledFile stat_, meminfo_;
  std::vector<Pressure> pressure_;
  std::array<uint64_t, kIdle + 1> highest_ticks_{};
  uint64_t tick_us_ = 1'000'000 / static_cast<uint64_t>(sysconf(_SC_CLK_TCK));
};

}  // namespace

std::unique_ptr<Source> system(const std::string& root) { return std::make_unique<System>(root); }

}  // namespace weave::sources
