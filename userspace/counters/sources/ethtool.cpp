// Reads each network driver's own statistics with the SIOCETHTOOL ioctl, as `ethtool -S` does.
#include <net/if.h>
// These must follow net/if.h.
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/interner.h"
#include "base/strings.h"
#include "counters/sources/host.h"

namespace weave::sources {
namespace {

constexpr uint64_t kRescanNs = 1'000'000'000;

// The three requests that we make. Each is a header of linux/ethtool.h, which the kernel follows
// with an array. They share one buffer of 64-bit words.
class EthtoolSocket {
 public:
  EthtoolSocket() : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    if (!socket_) throw system_error("cannot open a socket");
  }

  // Returns false if the interface has gone.
  bool find_name(uint32_t ifindex, std::string& name) const {
    ifreq request{};
    request.ifr_ifindex = static_cast<int>(ifindex);
    if (ioctl(socket_.get(), SIOCGIFNAME, &request) != 0) return false;
    name = request.ifr_name;
    return true;
  }

  size_t count_statistics(const std::string& interface) {
    // This is struct ethtool_sset_info. The kernel clears our bit if the driver has no statistics.
    start_request(ETHTOOL_GSSET_INFO, 0, kSpareEntries);
    buffer_[1] = 1 << ETH_SS_STATS;
    return send(interface) && buffer_[1] != 0 ? static_cast<uint32_t>(buffer_[2]) : 0;
  }

  // Returns `count` names of ETH_GSTRING_LEN bytes each, or null. They are valid until the next
  // request.
  const char* read_names(const std::string& interface, size_t count) {
    // This is struct ethtool_gstrings.
    constexpr size_t kWordsPerName = ETH_GSTRING_LEN / sizeof(uint64_t);
    start_request(ETHTOOL_GSTRINGS, ETH_SS_STATS, (count + kSpareEntries) * kWordsPerName);
    buffer_[1] = count;
    if (!send(interface)) return nullptr;
    return reinterpret_cast<const char*>(buffer_.data()) + sizeof(ethtool_gstrings);
  }

  // Returns `count` values, or null if the driver fails or has another number of them. They are
  // valid until the next request.
  const uint64_t* read_values(const std::string& interface, size_t count) {
    // This is struct ethtool_stats. The kernel puts its own count in the header.
    start_request(ETHTOOL_GSTATS, count, count + kSpareEntries);
    return send(interface) && buffer_[0] >> 32 == count ? &buffer_[1] : nullptr;
  }

 private:
  // Older kernels write as many entries as the driver has at that moment, however few we asked for,
  // so we leave room for more.
  static constexpr size_t kSpareEntries = 4096;

  // Every header starts with two 32-bit fields: the command and an argument.
  void start_request(uint32_t command, uint64_t argument, size_t buffer_words) {
    if (buffer_.size() < buffer_words) buffer_.resize(buffer_words);
    buffer_[0] = command | argument << 32;
  }

  bool send(const std::string& interface) {
    ifreq request{};
    interface.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = reinterpret_cast<char*>(buffer_.data());
    return ioctl(socket_.get(), SIOCETHTOOL, &request) == 0;
  }

  Fd socket_;
  std::vector<uint64_t> buffer_;
};

class Ethtool : public Source {
 public:
  Ethtool() {
    catalog_.pmu = "weave_ethtool";
    catalog_.description = "network drivers' statistics";
    catalog_.slow = true;  // Some drivers ask their firmware.
    scan();
    if (interfaces_.empty()) throw Error("no network driver here has statistics");
  }

  void read(std::vector<Reading>& readings) override {
    if (now_ns() - scanned_at_ > kRescanNs) scan();
    for (auto& [ifindex, interface] : interfaces_) {
      // Requests go by name, so we look the name up each time, in case of a rename.
      if (!socket_.find_name(ifindex, interface.name)) continue;
      if (socket_.count_statistics(interface.name) != interface.ids.size()) find_ids(interface);

      const uint64_t now = now_ns();
      const uint64_t* values = socket_.read_values(interface.name, interface.ids.size());
      for (size_t i = 0; i < interface.ids.size(); ++i) {
        if (interface.ids[i] == kRepeated) continue;
        readings.push_back({.of = {.id = interface.ids[i], .device = ifindex},
                            .time = now,
                            .value = values != nullptr ? std::optional(values[i]) : std::nullopt,
                            .instance = interface.name});
      }
    }
  }

 private:
  // Some drivers repeat a name for each queue. Nothing tells those apart, so we keep the first.
  static constexpr uint32_t kRepeated = UINT32_MAX;

  struct Interface {
    std::string name;
    std::vector<uint32_t> ids;  // The counter's id, or kRepeated, for each of the driver's values.
  };

  // Names that are new to the catalog are added to it.
  void find_ids(Interface& interface) {
    interface.ids.clear();
    const size_t count = socket_.count_statistics(interface.name);
    const char* text = count != 0 ? socket_.read_names(interface.name, count) : nullptr;
    if (text == nullptr) return;
    for (size_t i = 0; i < count; ++i, text += ETH_GSTRING_LEN) {
      const std::string_view name = trim({text, strnlen(text, ETH_GSTRING_LEN)});
      const uint32_t id = counter_names_.id(name);
      if (id == catalog_.counters.size())
        catalog_.add(name, "", "The driver's own, as in ethtool -S");
      interface.ids.push_back(std::ranges::count(interface.ids, id) == 0 ? id : kRepeated);
    }
  }

  void scan() {
    scanned_at_ = now_ns();
    const std::unique_ptr<struct if_nameindex, void (*)(struct if_nameindex*)> all(
        if_nameindex(), if_freenameindex);
    std::map<uint32_t, Interface> found;
    for (const auto* entry = all.get(); entry != nullptr && entry->if_index != 0; ++entry) {
      Interface interface = std::move(interfaces_[entry->if_index]);
      interface.name = entry->if_name;
      if (interface.ids.empty()) find_ids(interface);
      if (!interface.ids.empty()) found[entry->if_index] = std::move(interface);
    }
    interfaces_ = std::move(found);
  }

  EthtoolSocket socket_;
  Interner counter_names_;
  std::map<uint32_t, Interface> interfaces_;  // Those that have statistics, by ifindex.
  uint64_t scanned_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> ethtool() { return std::make_unique<Ethtool>(); }

}  // namespace weave::sources
