// Reads the counters of RDMA ports. sysfs has one file for each counter of each port.
#include <algorithm>
#include <map>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/interner.h"
#include "counters/sources/host.h"
#include "counters/sources/polled_file.h"

namespace weave::sources {
namespace {

constexpr uint64_t kRescanNs = 1'000'000'000;
constexpr uint64_t kBytesPerWord = 4;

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
        if (value) *value *= counter.factor;
        readings.push_back({.of = {.id = counter.id, .device = port.device},
                            .time = now_ns(),
                            .value = value,
                            .instance = name});
      }
    }
  }

 private:
  struct PortCounter {
    uint32_t id;
    uint64_t factor;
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
                              : "The port's file of that name");
      }
      if (std::ranges::count(port.counters, id, &PortCounter::id) == 0)
        port.counters.push_back({id, in_words ? kBytesPerWord : 1, std::move(file)});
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
  uint64_t scanned_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> rdma(const std::string& root) { return std::make_unique<Rdma>(root); }

}  // namespace weave::sources
