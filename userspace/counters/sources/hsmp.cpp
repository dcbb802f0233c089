// Reads the power, clocks and memory bandwidth of EPYC sockets, by sending messages to their
// firmware through /dev/hsmp.
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstring>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "counters/sources/uncore.h"

namespace weave::sources {
namespace {

// This is the ABI of asm/amd_hsmp.h. Other architectures and older systems lack that header.
struct HsmpMessage {
  uint32_t id = 0;
  uint16_t argument_words = 0, response_words = 0;
  uint32_t words[8] = {};
  uint16_t socket = 0;
};
constexpr unsigned long kSendMessage = _IOWR(0xf8, 0, HsmpMessage);

// Where a value is found: in some bits of one word of the response to a message.
struct ResponseField {
  uint32_t message;
  uint8_t response_words = 1, word = 0, shift = 0, bits = 32;
};

struct HsmpCounter {
  const char *name, *unit, *meaning;
  ResponseField field;
  int8_t exponent = 0;
};

// A counter's id is its index.
constexpr HsmpCounter kCounters[] = {
    {"socket_power", "W", "Power of the socket", {.message = 0x04}, -3},
    {"socket_power_limit", "W", "The limit on that", {.message = 0x06}, -3},
    {"throttling", "", "1 while PROCHOT slows the socket", {.message = 0x0b, .bits = 1}},
    {"fabric_clock", "MHz", "The Data Fabric's clock", {.message = 0x0f, .response_words = 2}},
    {"memory_clock",
     "MHz",
     "The memory's clock",
     {.message = 0x0f, .response_words = 2, .word = 1}},
    {"core_clock_limit", "MHz", "The limit on the cores' clock", {.message = 0x10}},
    {"c0_residency", "%", "The cores' mean time awake", {.message = 0x11}},
    {"ddr_bandwidth", "GB/s", "DDR bandwidth in use", {.message = 0x14, .shift = 8, .bits = 12}},
    {"ddr_bandwidth_limit",
     "GB/s",
     "DDR bandwidth at most",
     {.message = 0x14, .shift = 20, .bits = 12}},
};

class Hsmp : public Source {
 public:
  // We open the device read-only, so that the driver refuses any message that changes something.
  explicit Hsmp(const std::string& root)
      : device_(open((root + "/dev/hsmp").c_str(), O_RDONLY | O_CLOEXEC)) {
    if (!device_) throw Error("{}", why_no_hsmp(CpuModel::find(root), root));
    catalog_.pmu = "weave_hsmp";
    catalog_.description = "the sockets' firmware";
    catalog_.device_term = "sockets";
    catalog_.slow = true;  // A message can take 100 ms.
    catalog_.add_numbered_devices("socket", count_sockets(root));
    for (uint32_t id = 0; id < std::size(kCounters); ++id) {
      const HsmpCounter& known = kCounters[id];
      if (send(known.field, 0).is_answered)
        catalog_.add(known.name, known.unit, known.meaning, Kind::kGauge, known.exponent).id = id;
    }
    if (catalog_.counters.empty())
      throw Error("the firmware answers no message ({}); turn on 'HSMP Support' in the BIOS",
                  strerror(errno));
  }

  void read(std::vector<Reading>& readings) override {
    responses_.clear();
    for (const CounterRef& counter : selected_) {
      const ResponseField& field = kCounters[counter.id].field;
      const Response& response = response_for(field, counter.device);
      std::optional<uint64_t> value;
      if (response.is_answered)
        value =
            response.message.words[field.word] >> field.shift & ((uint64_t{1} << field.bits) - 1);
      readings.push_back({.of = counter, .time = now_ns(), .value = value});
    }
  }

 private:
  struct Response {
    HsmpMessage message;
    bool is_answered;
  };

  Response send(const ResponseField& field, uint32_t socket) const {
    HsmpMessage message = {.id = field.message,
                           .response_words = field.response_words,
                           .socket = static_cast<uint16_t>(socket)};
    const bool is_answered = ioctl(device_.get(), kSendMessage, &message) == 0;
    return {message, is_answered};
  }

  // Some counters share a message, which is sent only once in each read.
  const Response& response_for(const ResponseField& field, uint32_t socket) {
    for (const Response& response : responses_) {
      if (response.message.id == field.message && response.message.socket == socket)
        return response;
    }
    return responses_.emplace_back(send(field, socket));
  }

  Fd device_;
  std::vector<Response> responses_;
};

}  // namespace

std::string why_no_hsmp(const CpuModel& cpu, const std::string& root) {
  if (access((root + "/dev/hsmp").c_str(), R_OK) == 0) return "";
  if (errno == EACCES) return "no permission to read /dev/hsmp; use sudo";
  constexpr unsigned kZen3And4Family = 0x19;
  const bool is_mi300a = cpu.family == kZen3And4Family && cpu.model >= 0x90 && cpu.model <= 0x9f;
  // We know the Data Fabric's events only for EPYC, so that tells it from a desktop CPU.
  const bool is_server = is_supported(cpu, "amd_df") || is_mi300a;
  if (!cpu.is_amd() || cpu.family < kZen3And4Family || !is_server)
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
