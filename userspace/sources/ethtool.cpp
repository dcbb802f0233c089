#include <net/if.h>
// These must follow net/if.h.
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <map>

#include "base/error.h"
#include "base/file.h"
#include "base/interner.h"
#include "emit/adapter_api.h"
#include "sources/host.h"

namespace weave::sources {
namespace {

constexpr uint64_t kRescanNs = 1'000'000'000;

// Older kernels write as many entries as the driver has by then, whatever we asked for.
constexpr size_t kSlack = 4096;

class Ethtool : public Source {
 public:
  Ethtool() : socket_(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)) {
    if (!socket_) throw system_error("cannot open a socket");
    catalogue_.pmu = "weave_ethtool";
    catalogue_.description = "network drivers' statistics";
    catalogue_.slow = true;  // Some drivers ask their firmware.
    scan();
    if (interfaces_.empty()) throw Error("no network driver here has statistics");
  }

  void read(std::vector<Reading>& readings) override {
    if (now_ns() - scanned_at_ > kRescanNs) scan();
    for (auto& [index, interface] : interfaces_) {
      // Asking by index follows a rename.
      ifreq request{};
      request.ifr_ifindex = static_cast<int>(index);
      if (ioctl(socket_.get(), SIOCGIFNAME, &request) != 0) continue;
      interface.name = request.ifr_name;
      if (count_of(interface.name) != interface.ids.size()) learn(interface);

      const uint64_t now = now_ns();
      const size_t count = interface.ids.size();
      const bool ok = ask(interface.name, ETHTOOL_GSTATS, count, 1) && buffer_[0] >> 32 == count;
      for (size_t i = 0; i < count; ++i) {
        if (interface.ids[i] == kRepeated) continue;
        readings.push_back({{interface.ids[i], 0, index},
                            now,
                            ok ? std::optional(buffer_[1 + i]) : std::nullopt,
                            interface.name});
      }
    }
  }

 private:
  static constexpr uint32_t kRepeated = UINT32_MAX;

  struct Interface {
    std::string name;
    std::vector<uint32_t> ids;
  };

  // Each request starts with its command and one more u32. The answer is left in buffer_.
  bool ask(const std::string& name, uint32_t command, uint64_t argument, size_t words_each,
           uint64_t next = 0, size_t count = 0) {
    buffer_.resize(std::max(buffer_.size(), (std::max(count, argument) + kSlack) * words_each));
    buffer_[0] = command | argument << 32;
    buffer_[1] = next;
    ifreq request{};
    name.copy(request.ifr_name, IFNAMSIZ - 1);
    request.ifr_data = reinterpret_cast<char*>(buffer_.data());
    return ioctl(socket_.get(), SIOCETHTOOL, &request) == 0;
  }

  size_t count_of(const std::string& name) {
    const bool has = ask(name, ETHTOOL_GSSET_INFO, 0, 1, 1 << ETH_SS_STATS) && buffer_[1] != 0;
    return has ? static_cast<uint32_t>(buffer_[2]) : 0;
  }

  void learn(Interface& interface) {
    interface.ids.clear();
    const size_t count = count_of(interface.name);
    if (count == 0 || !ask(interface.name, ETHTOOL_GSTRINGS, ETH_SS_STATS,
                           ETH_GSTRING_LEN / sizeof(uint64_t), count, count)) {
      return;
    }
    const char* text = reinterpret_cast<const char*>(buffer_.data()) + sizeof(ethtool_gstrings);
    for (size_t i = 0; i < count; ++i, text += ETH_GSTRING_LEN) {
      const std::string_view name = trim({text, strnlen(text, ETH_GSTRING_LEN)});
      const uint32_t id = names_.id(name);
      if (id == catalogue_.counters.size())
        catalogue_.add(std::string(name), "", "The driver's own, as in ethtool -S");
      // Some drivers repeat a name for each queue, and nothing tells those apart.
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
      if (interface.ids.empty()) learn(interface);
      if (!interface.ids.empty()) found[entry->if_index] = std::move(interface);
    }
    interfaces_ = std::move(found);
  }

  Fd socket_;
  Interner names_;
  std::map<uint32_t, Interface> interfaces_;
  std::vector<uint64_t> buffer_;
  uint64_t scanned_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> ethtool() { return std::make_unique<Ethtool>(); }

}  // namespace weave::sources
