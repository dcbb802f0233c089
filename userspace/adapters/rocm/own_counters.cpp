#include "adapters/rocm/own_counters.h"

#include <unistd.h>

#include <sstream>

#include "adapters/common/check_in.h"
#include "adapters/common/environment.h"

namespace weave::rocm {
namespace {

// Two processes that count one GPU corrupt each other. The name is ours until we exit.
bool claim(const Agent& agent) {
  const adapters::SocketAddress name =
      adapters::check_in_address(std::string("perf-weave.counting.") + agent.record.identity);
  const int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (bind(fd, reinterpret_cast<const sockaddr*>(&name.address), name.length) == 0) return true;
  close(fd);
  return false;
}

}  // namespace

OwnCounters::OwnCounters(const std::vector<Agent>& agents) {
  const char* request = getenv(adapters::kCountersVariable);
  std::istringstream words(request != nullptr ? request : "");
  int64_t interval = 0;
  words >> interval;
  for (std::string name; words >> name;) names_.push_back(name);
  if (names_.empty() || interval <= 0) return;
  try {
    for (const Agent& agent : agents) gpus_.emplace_back(agent);
  } catch (const std::runtime_error& error) {
    adapters::give_up("ROCm", error.what());
  }
  ticker_ = new adapters::Ticker(std::chrono::nanoseconds(interval), [this] { tick(); });
}

void OwnCounters::start(Gpu& gpu) {
  if (!claim(gpu.counting.agent()))
    throw std::runtime_error(
        "another process counts this GPU, so the SQ events of this one are not counted");
  std::set<const SdkCounter*> wanted;
  for (const std::string& name : names_) {
    if (*wanted.insert(gpu.counting.find(name)).first == nullptr)
      throw std::runtime_error("this GPU has no counter " + name);
  }
  gpu.counting.count(wanted);
  gpu.state = Gpu::kCounting;
}

void OwnCounters::emit(Gpu& gpu, uint32_t flags) {
  const uint64_t now = now_ns();
  for (const std::string& name : names_) {
    const SdkCounter* counter = gpu.counting.find(name);
    const auto value = counter != nullptr && flags != WEAVE_SAMPLE_FAILED
                           ? gpu.counting.value(*counter, std::nullopt)
                           : std::nullopt;
    const bool gauge = counter != nullptr && counter->is_gauge;
    weave_source_record record{};
    record.ts = now;
    record.since = gpu.sampled_at;
    record.value = value.value_or(0);
    record.device = gpu.counting.agent().record.agent_id;
    record.exponent = gauge ? -3 : 0;
    record.flags = (value ? flags : WEAVE_SAMPLE_FAILED) | (gauge ? WEAVE_SAMPLE_GAUGE : 0);
    set_text(record.source, "amdgpu_pmu");
    set_text(record.name, name.c_str());
    set_text(record.instance, ("gpu" + std::to_string(record.device)).c_str());
    weave_emit(WEAVE_STREAM_SOURCE, &record, 1);
  }
  gpu.sampled_at = now;
}

void OwnCounters::tick() {
  for (Gpu& gpu : gpus_) {
    if (gpu.state == Gpu::kGivenUp || (used_ >> gpu.counting.agent().record.agent_id % 64 & 1) == 0)
      continue;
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

// By now the SDK has stopped our contexts, so the last interval goes uncounted.
void OwnCounters::finish() {
  if (ticker_ != nullptr) ticker_->stop();
}

}  // namespace weave::rocm
