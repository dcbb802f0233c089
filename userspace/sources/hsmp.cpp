#include <fcntl.h>
#include <sys/ioctl.h>

#include <set>

#include "base/error.h"
#include "base/file.h"
#include "emit/adapter_api.h"
#include "sources/uncore.h"

namespace weave::sources {
namespace {

// The ABI of asm/amd_hsmp.h, which other architectures and older systems lack.
struct Message {
  uint32_t id;
  uint16_t arguments, answers;
  uint32_t words[8];
  uint16_t socket;
};
constexpr unsigned long kSend = _IOWR(0xf8, 0, Message);

struct HsmpField {
  const char *name, *unit, *meaning;
  uint32_t message;
  int8_t exponent = 0;
  uint8_t shift = 0, bits = 32, word = 0, answers = 1;
};

constexpr HsmpField kHsmpFields[] = {
    {"socket_power", "W", "Power of the socket", 0x04, -3},
    {"socket_power_limit", "W", "The limit on that", 0x06, -3},
    {"throttling", "", "1 while PROCHOT slows the socket", 0x0b, 0, 0, 1},
    {"fabric_clock", "MHz", "The Data Fabric's clock", 0x0f, 0, 0, 32, 0, 2},
    {"memory_clock", "MHz", "The memory's clock", 0x0f, 0, 0, 32, 1, 2},
    {"core_clock_limit", "MHz", "The limit on the cores' clock", 0x10},
    {"c0_residency", "%", "The cores' mean time awake", 0x11},
    {"ddr_bandwidth", "GB/s", "DDR bandwidth in use", 0x14, 0, 8, 12},
    {"ddr_bandwidth_limit", "GB/s", "DDR bandwidth at most", 0x14, 0, 20, 12},
};

class Hsmp : public Source {
 public:
  // Opened read-only, the driver itself refuses any message that sets something.
  explicit Hsmp(const std::string& root)
      : device_(open((root + "/dev/hsmp").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!device_) throw Error("{}", why_no_hsmp(CpuModel::find(root), root));
    catalogue_.pmu = "weave_hsmp";
    catalogue_.description = "the sockets' firmware";
    catalogue_.device_term = "sockets";
    catalogue_.slow = true;  // A message can take 100 ms.
    std::set<unsigned> sockets;
    for (const auto& [cpu, socket] : sockets_of_cpus(root)) sockets.insert(socket);
    for (size_t socket = 0; socket < sockets.size(); ++socket)
      catalogue_.devices.push_back(fmt::format("socket{}", socket));
    for (const HsmpField& field : kHsmpFields) {
      if (ask(field, 0))
        catalogue_.add(field.name, field.unit, field.meaning, Kind::kGauge, field.exponent).id =
            static_cast<uint32_t>(&field - kHsmpFields);
    }
    if (catalogue_.counters.empty())
      throw Error("the firmware answers no message ({}); turn on 'HSMP Support' in the BIOS",
                  strerror(errno));
  }

  void select(std::span<const Selection> selections) override {
    selections_.assign(selections.begin(), selections.end());
  }

  void read(std::vector<Reading>& readings) override {
    std::map<std::pair<uint32_t, uint32_t>, std::optional<Message>> answers;
    for (const Selection& selection : selections_) {
      const HsmpField& field = kHsmpFields[selection.id];
      const auto [answer, is_new] = answers.try_emplace({field.message, selection.device});
      if (is_new) answer->second = ask(field, selection.device);
      readings.push_back({selection, now_ns(), std::nullopt});
      if (answer->second)
        readings.back().value =
            answer->second->words[field.word] >> field.shift & ((uint64_t{1} << field.bits) - 1);
    }
  }

 private:
  std::optional<Message> ask(const HsmpField& field, uint32_t socket) const {
    Message message = {field.message, 0, field.answers, {}, static_cast<uint16_t>(socket)};
    return ioctl(device_.get(), kSend, &message) == 0 ? std::optional(message) : std::nullopt;
  }

  Fd device_;
  std::vector<Selection> selections_;
};

}  // namespace

std::string why_no_hsmp(const CpuModel& cpu, const std::string& root) {
  if (access((root + "/dev/hsmp").c_str(), R_OK) == 0) return "";
  if (errno == EACCES) return "no permission to read /dev/hsmp; use sudo";
  const bool is_mi300a = cpu.family == 0x19 && cpu.model >> 4 == 9;
  if (cpu.vendor != "AuthenticAMD" || cpu.family < 0x19 ||
      !(is_supported(cpu, "amd_df") || is_mi300a))
    return fmt::format("unsupported CPU ({}); only EPYC has it, from Zen 3", cpu.describe());
  if (cpu.is_virtual) return "this is a virtual machine, which is given no HSMP; run on the host";
  for (const char* driver : {"amd_hsmp", "hsmp_acpi"}) {
    if (access(fmt::format("{}/sys/module/{}", root, driver).c_str(), F_OK) == 0)
      return fmt::format(
          "{} is loaded but found no mailbox; turn on 'HSMP Support' in the BIOS (AMD CBS, NBIO, "
          "SMU)",
          driver);
  }
  return "the driver is not loaded; run 'sudo modprobe amd_hsmp' or hsmp_acpi. Debian's kernels "
         "need AMD's amd_hsmp DKMS package";
}

std::unique_ptr<Source> hsmp(const std::string& root) { return std::make_unique<Hsmp>(root); }

}  // namespace weave::sources
