#include "adapters/rocm/in_process_counters.h"

#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <stdexcept>

#include "adapters/common/check_in.h"
#include "adapters/common/environment.h"
#include "adapters/common/give_up.h"

namespace weave::rocm {
namespace {

// A gauge's value is in thousandths.
constexpr int32_t kGaugeExponent = -3;

// Two processes that count one GPU corrupt each other's readings. So each first binds an abstract
// socket that is named after the GPU, as a lock. The socket is left open, and the kernel frees the
// name however the process ends.
bool claim(const Agent& agent) {
  const adapters::SocketAddress name =
      adapters::check_in_address(std::string("perf-weave.counting.") + agent.record.identity);
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (bind(fd, reinterpret_cast<const sockaddr*>(&name.address), name.length) == 0) return true;
  close(fd);
  return false;
}

}  // namespace

InProcessCounters::InProcessCounters(const std::vector<Agent>& agents) {
  const char* request = getenv(adapters::kCountersVariable);
  std::istringstream fields(request != nullptr ? request : "");
  int64_t interval = 0;
  fields >> interval;
  for (std::string name; fields >> name;) names_.push_back(name);
  if (names_.empty() || interval <= 0) return;
  try {
    for (const Agent& agent : agents) gpus_.emplace_back(agent);
  } catch (const std::runtime_error& error) {
    adapters::give_up("ROCm", error.what());
  }
  ticker_ = new adapters::Ticker(std::chrono::nanoseconds(interval), [this] { tick(); });
}

void InProcessCounters::start(Gpu& gpu) {
  if (!claim(gpu.counting.agent()))
    throw std::runtime_error(
        "another process counts this GPU, so the SQ events of this one are not counted");
  std::set<const SdkCounter*> wanted;
  for (const std::string& name : names_) {
    const SdkCounter* counter = gpu.counting.find(name);
    if (counter == nullptr) throw std::runtime_error("this GPU has no counter " + name);
    wanted.insert(counter);
  }
  gpu.counting.count(wanted);
  gpu.state = Gpu::kCounting;
}

void InProcessCounters::emit(Gpu& gpu, uint32_t flags) {
  const uint64_t now = now_ns();
  for (const std::string& name : names_) {
    const SdkCounter* counter = gpu.counting.find(name);
    const auto value = counter != nullptr && flags != WEAVE_SAMPLE_FAILED
                           ? gpu.counting.value(*counter, std::nullopt)
                           : std::nullopt;
    const bool is_gauge = counter != nullptr && counter->is_gauge;
    weave_source_record record{};
    record.ts = now;
    record.since = gpu.sampled_at;
    record.value = value.value_or(0);
    record.device = gpu.counting.agent().record.agent_id;
    record.exponent = is_gauge ? kGaugeExponent : 0;
    record.flags = (value ? flags : WEAVE_SAMPLE_FAILED) | (is_gauge ? WEAVE_SAMPLE_GAUGE : 0);
    set_text(record.source, "amdgpu_pmu");
    set_text(record.name, name.c_str());
    set_text(record.instance, ("gpu" + std::to_string(record.device)).c_str());
    weave_emit(WEAVE_STREAM_SOURCE, &record, 1);
  }
  gpu.sampled_at = now;
}

bool InProcessCounters::is_used(const Gpu& gpu) const {
  return (used_gpus_ >> gpu.counting.agent().record.agent_id % 64 & 1) != 0;
}

void InProcessCounters::tick() {
  for (Gpu& gpu : gpus_) {
    if (gpu.state == Gpu::kGivenUp || !is_used(gpu)) continue;
    try {
      const bool is_first = gpu.state == Gpu::kUnused;
      if (is_first) start(gpu);
      gpu.counting.sample();
      emit(gpu, is_first ? WEAVE_SAMPLE_BASELINE : 0);
    } catch (const std::runtime_error& error) {
      adapters::give_up("ROCm", error.what());
      emit(gpu, WEAVE_SAMPLE_FAILED);
      gpu.counting.stop();
      gpu.state = Gpu::kGivenUp;
    }
  }
}

// There is no final sample, because the SDK stops our contexts before it lets the tool finish.
void InProcessCounters::finish() {
  if (ticker_ != nullptr) ticker_->stop();
}

}  // namespace weave::rocm
