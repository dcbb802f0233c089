// Reads the counters of RDMA ports. sysfs has one file for each counter of each port.
#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/glob.h"
#include "base/interner.h"
#include "base/strings.h"
#include "counters/sources/host.h"
#include "counters/sources/polled_file.h"

namespace weave::sources {
namespace {

constexpr uint64_t kRescanNs = 1'000'000'000;
constexpr uint64_t kBytesPerWord = 4;

// InfiniBand's classic counters are narrow, and stop at their maximum instead of wrapping.
struct NarrowCounters {
  unsigned bits;
  const char* names;
};
constexpr NarrowCounters kNarrowCounters[] = {
    {4, "local_link_integrity_errors excessive_buffer_overrun_errors"},
    {8, "link_error_recovery link_downed port_xmit_constraint_errors port_rcv_constraint_errors"},
    {16,
     "symbol_error port_rcv_errors port_rcv_remote_physical_errors port_rcv_switch_relay_errors "
     "port_xmit_discards VL15_dropped"},
    // Most ports have 64 bits for all but the first, and then hardly ever read as this maximum.
    {32, "port_xmit_wait port_xmit_data port_rcv_data port_xmit_packets port_rcv_packets"},
};

// Returns the value at which a file of the port's `counters` folder stops.
uint64_t maximum_of(std::string_view name) {
  for (const NarrowCounters& narrow : kNarrowCounters) {
    if (is_listed(narrow.names, name)) return (uint64_t{1} << narrow.bits) - 1;
  }
  return UINT64_MAX;
}

// Broadcom's driver gives the number of queues and regions in use, and the highest that it has
// been.
Kind kind_of(std::string_view name) {
  return is_listed("active_* watermark_*", name) ? Kind::kGauge : Kind::kCounter;
}

class Rdma : public Source {
 public:
  explicit Rdma(const std::string& root) : folder_(root + "/sys/class/infiniband") {
    catalog_.pmu = "weave_rdma";
    catalog_.description = "RDMA ports";
    catalog_.slow = true;  // Reading a file sends a command to the firmware.
    scan();
    if (ports_.empty()) throw Error("there is no RDMA device in /sys/class/infiniband");
  }

  void read(std::vector<Reading>& readings) override {
    if (now_ns() - scanned_at_ > kRescanNs) scan();
    for (auto& [name, port] : ports_) {
      for (PortCounter& counter : port.counters) {
        std::optional<uint64_t> value = counter.file.read_number();
        port.needs_opening = port.needs_opening || !value;
        if (value == counter.maximum) {
          full_counters_.insert(fmt::format("{}@{}", catalog_.counters[counter.id].name, name));
          value.reset();
        }
        if (value) *value *= counter.factor;
        readings.push_back({.of = {.id = counter.id, .device = port.device},
                            .time = now_ns(),
                            .value = value,
                            .instance = name});
      }
    }
  }

  std::string caveat() const override {
    if (full_counters_.empty()) return "";
    return fmt::format("stuck at the maximum, and so a gap: {}; 'perfquery -R' resets a port",
                       join({full_counters_.begin(), full_counters_.end()}, ", "));
  }

 private:
  struct PortCounter {
    uint32_t id;
    uint64_t factor;
    uint64_t maximum;
    PolledFile file;
  };
  struct Port {
    uint32_t device = 0;
    // A read has failed, as it does after the driver is reloaded, so the next scan opens the files
    // again.
    bool needs_opening = true;
    std::vector<PortCounter> counters;
  };

  void open_files(Port& port, const std::string& folder) {
    for (const std::string& name : list_folder(folder)) {
      PolledFile file(fmt::format("{}/{}", folder, name));
      // `lifespan` is a setting, and a counter that the port lacks reads as "N/A (no PMA)".
      if (name == "lifespan" || !file.read_number()) continue;
      const bool in_words = name == "port_xmit_data" || name == "port_rcv_data";
      const uint32_t id = counter_names_.id(name);
      if (id == catalog_.counters.size()) {
        catalog_.add(name, in_words ? "bytes" : "",
                     in_words ? "Data, from the port's count of 4-byte words"
                              : "The port's file of that name",
                     kind_of(name));
      }
      if (std::ranges::count(port.counters, id, &PortCounter::id) == 0)
        port.counters.push_back(
            {id, in_words ? kBytesPerWord : 1, maximum_of(name), std::move(file)});
    }
  }

  void scan() {
    scanned_at_ = now_ns();
    std::map<std::string, Port> found;
    for (const std::string& device : list_folder(folder_)) {
      const std::string ports = fmt::format("{}/{}/ports", folder_, device);
      for (const std::string& number : list_folder(ports)) {
        const std::string name = fmt::format("{}:{}", device, number);
        Port& port = found[name] = std::move(ports_[name]);
        if (!port.needs_opening) continue;
        port = {.device = port_names_.id(name), .needs_opening = false, .counters = {}};
        for (const char* kind : {"counters", "hw_counters"})
          open_files(port, fmt::format("{}/{}/{}", ports, number, kind));
      }
    }
    ports_ = std::move(found);
  }

  std::string folder_;
  Interner counter_names_, port_names_;  // These give the counters' ids and the devices' numbers.
  std::map<std::string, Port> ports_;
  std::set<std::string> full_counters_;
  uint64_t scanned_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> rdma(const std::string& root) { return std::make_unique<Rdma>(root); }

}  // namespace weave::sources
