#include <map>

#include "base/error.h"
#include "base/interner.h"
#include "emit/adapter_api.h"
#include "sources/host.h"
#include "sources/polled_file.h"

namespace weave::sources {
namespace {

constexpr uint64_t kPortScanNs = 1'000'000'000;

class Rdma : public Source {
 public:
  explicit Rdma(const std::string& root) : folder_(root + "/sys/class/infiniband") {
    catalogue_.pmu = "weave_rdma";
    catalogue_.description = "RDMA ports";
    catalogue_.slow = true;  // Each file is a command to the firmware.
    scan();
    if (ports_.empty()) throw Error("there is no RDMA device in /sys/class/infiniband");
  }

  void read(std::vector<Reading>& readings) override {
    if (now_ns() - scanned_at_ > kPortScanNs) scan();
    for (auto& [name, port] : ports_) {
      for (File& file : port.files) {
        std::optional<uint64_t> value = file.file.number();
        port.stale = port.stale || !value;
        if (value) *value *= file.scale;
        readings.push_back({{file.id, 0, port.number}, now_ns(), value, name});
      }
    }
  }

 private:
  struct File {
    uint32_t id;
    uint64_t scale;
    PolledFile file;
  };
  struct Port {
    uint32_t number = 0;
    bool stale = true;  // After a driver's reload, the files must be opened again.
    std::vector<File> files;
  };

  void open_files(Port& port, const std::string& folder) {
    for (const std::string& name : list_folder(folder)) {
      PolledFile file(fmt::format("{}/{}", folder, name));
      if (name == "lifespan" || !file.number()) continue;  // A setting, or "N/A (no PMA)".
      const bool in_words = name == "port_xmit_data" || name == "port_rcv_data";
      const uint32_t id = names_.id(name);
      if (id == catalogue_.counters.size()) {
        catalogue_.add(name, in_words ? "bytes" : "",
                       in_words ? "Data, from the port's count of 4-byte words"
                                : "The port's file of that name");
      }
      if (std::ranges::count(port.files, id, &File::id) == 0)
        port.files.push_back({id, in_words ? 4U : 1U, std::move(file)});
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
        if (!port.stale) continue;
        port = {port_names_.id(name), false, {}};
        for (const char* kind : {"counters", "hw_counters"})
          open_files(port, fmt::format("{}/{}/{}", ports, number, kind));
      }
    }
    ports_ = std::move(found);
  }

  std::string folder_;
  Interner names_, port_names_;
  std::map<std::string, Port> ports_;
  uint64_t scanned_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> rdma(const std::string& root) { return std::make_unique<Rdma>(root); }

}  // namespace weave::sources
