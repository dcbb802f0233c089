#include <net/if.h>

#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/host.h"
#include "sources/polled_file.h"

namespace weave::sources {
namespace {

struct NetColumn {
  const char *name, *unit, *meaning;
};

constexpr NetColumn kNetColumns[] = {
    {"rx_bytes", "bytes", "Bytes received"},
    {"rx_packets", "packets", "Packets received"},
    {"rx_errors", "packets", "Bad packets received"},
    {"rx_dropped", "packets", "Packets received and dropped, or missed by the device"},
    {"rx_fifo", "packets", "Receive FIFO overflows"},
    {"rx_frame", "packets", "Length, overrun, CRC and alignment errors"},
    {"rx_compressed", "packets", "Compressed packets received"},
    {"rx_multicast", "packets", "Multicast packets received"},
    {"tx_bytes", "bytes", "Bytes sent"},
    {"tx_packets", "packets", "Packets sent"},
    {"tx_errors", "packets", "Packets that could not be sent"},
    {"tx_dropped", "packets", "Packets dropped on their way out"},
    {"tx_fifo", "packets", "Transmit FIFO underruns"},
    {"tx_collisions", "packets", "Collisions"},
    {"tx_carrier", "packets", "Carrier, abort, window and heartbeat errors"},
    {"tx_compressed", "packets", "Compressed packets sent"},
};

// Netlink would give the index with the counts, but waits for the RTNL lock, and this does not.
class Network : public Source {
 public:
  explicit Network(const std::string& root) : file_(root + "/proc/net/dev"), live_(root.empty()) {
    file_.read();
    catalogue_ = network_catalogue();
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    size_t row = 0;
    for (std::string_view text = file_.read(); !text.empty();) {
      std::string_view line = take_until(text, '\n');
      const size_t colon = line.rfind(':');  // A name may hold colons too.
      if (colon == std::string_view::npos) continue;
      const std::string_view name = trim(line.substr(0, colon));
      line.remove_prefix(colon + 1);
      const uint32_t index = index_of(row++, name);
      for (uint32_t id = 0; index != 0 && id < std::size(kNetColumns); ++id) {
        readings.push_back({{id, 0, index}, now, to_number(take_word(line)), name});
      }
    }
    rows_.resize(row);
  }

 private:
  // The index follows an interface through a rename. It is 0 if the name has just gone.
  uint32_t index_of(size_t row, std::string_view name) {
    if (row == rows_.size()) rows_.emplace_back();
    auto& [known, index] = rows_[row];
    if (known != name || index == 0) {
      known = name;
      index = live_ ? if_nametoindex(known.c_str()) : static_cast<uint32_t>(row + 1);
    }
    return index;
  }

  PolledFile file_;
  bool live_;
  std::vector<std::pair<std::string, uint32_t>> rows_;
};

}  // namespace

Catalogue network_catalogue() {
  Catalogue all;
  all.pmu = "weave_net";
  all.description = "network interfaces";
  for (const NetColumn& column : kNetColumns) all.add(column.name, column.unit, column.meaning);
  return all;
}

std::unique_ptr<Source> network(const std::string& root) { return std::make_unique<Network>(root); }

}  // namespace weave::sources
