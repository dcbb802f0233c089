// Reads the standard counters of each network interface from /proc/net/dev. Netlink would give the
// ifindex along with the counts, but it waits for the kernel's RTNL lock, and this file does not.
#include "catalog/network.h"

#include <net/if.h>

#include "base/clock.h"
#include "base/strings.h"
#include "counters/sources/host.h"
#include "counters/sources/polled_file.h"

namespace weave::sources {
namespace {

class Network : public Source {
 public:
  explicit Network(const std::string& root)
      : file_(root + "/proc/net/dev"), is_real_(root.empty()) {
    file_.read();  // This throws if the file is missing.
    catalog_ = catalog::network_catalog();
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
      const uint32_t ifindex = ifindex_of(row++, name);
      for (uint32_t id = 0; ifindex != 0 && id < catalog_.counters.size(); ++id) {
        readings.push_back({.of = {.id = id, .device = ifindex},
                            .time = now,
                            .value = to_number(take_word(line)),
                            .instance = name});
      }
    }
    rows_.resize(row);
  }

 private:
  struct Row {
    std::string name;
    uint32_t ifindex = 0;
  };

  // We number devices by ifindex, because that survives a rename. Looking one up costs system
  // calls, so we do it only when a row's name changes. Returns 0 if the interface has just gone.
  uint32_t ifindex_of(size_t row, std::string_view name) {
    if (row == rows_.size()) rows_.emplace_back();
    auto& [known_name, ifindex] = rows_[row];
    if (known_name != name || ifindex == 0) {
      known_name = name;
      ifindex = is_real_ ? if_nametoindex(known_name.c_str()) : static_cast<uint32_t>(row + 1);
    }
    return ifindex;
  }

  PolledFile file_;
  bool is_real_;  // This is false for a test's file, whose interfaces the kernel does not know.
  std::vector<Row> rows_;  // The interfaces of the last read, in the order of the file.
};

}  // namespace

std::unique_ptr<Source> network(const std::string& root) { return std::make_unique<Network>(root); }

}  // namespace weave::sources
