#include "timeline/gpu_numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "base/strings.h"

namespace weave::timeline {
namespace {

using perfdata::CountedGpu;

constexpr std::string_view kInstancePrefix = "gpu";

std::string instance_of(uint32_t number) { return fmt::format("{}{}", kInstancePrefix, number); }

uint32_t own_number_of(const CountedGpu& gpu) {
  const size_t digits = std::min(kInstancePrefix.size(), gpu.instance.size());
  return to_number<uint32_t>(gpu.instance.substr(digits)).value_or(0);
}

bool is_same_gpu(const CountedGpu& gpu, const std::string& identity) {
  return identity == gpu.uuid || identity == gpu.pci_address;
}

}  // namespace

bool GpuNumbers::is_free(const std::string& host, uint32_t number) {
  return !hosts_[host].next_to_try.contains(number);
}

uint32_t GpuNumbers::find_or_add(const std::string& host, std::set<std::string> identities,
                                 uint32_t wanted) {
  identities.erase("");
  auto& [numbers, next_to_try] = hosts_[host];
  const auto known = std::ranges::find_if(
      identities,
      [&numbers = numbers](const std::string& identity) { return numbers.contains(identity); });
  uint32_t number = wanted;
  if (known != identities.end()) {
    number = numbers[*known];
  } else {
    // A thousand ranks may all want number 0. Each search starts where the last one ended.
    while (next_to_try.contains(number)) number = next_to_try[number];
    next_to_try[number] = number + 1;
    next_to_try[wanted] = number + 1;
  }
  for (const std::string& identity : identities) numbers.try_emplace(identity, number);
  return number;
}

void GpuNumbers::assign(Recording& recording, std::span<TracedGpu> traced) {
  const std::string& host = recording.host;
  std::vector<CountedGpu> counted = recording.counted_gpus;
  std::erase_if(counted,
                [](const CountedGpu& gpu) { return gpu.uuid.empty() && gpu.pci_address.empty(); });
  const auto number_of = [&](const CountedGpu& gpu) {
    return find_or_add(host, {gpu.uuid, gpu.pci_address}, own_number_of(gpu));
  };

  // On a host with two vendors' GPUs, both have a gpu0. The one that did the work comes first.
  for (const TracedGpu& gpu : traced) {
    const std::string identity = recording.names.device(gpu.emitter, gpu.agent).identity;
    for (const CountedGpu& candidate : counted) {
      if (is_same_gpu(candidate, identity)) number_of(candidate);
    }
  }
  // A traced GPU that no source knows must not take the number of another card's counters.
  for (const CountedGpu& gpu : counted) {
    if (is_free(host, own_number_of(gpu))) number_of(gpu);
  }

  std::map<std::pair<std::string, std::string>, uint32_t> numbers;  // By PMU and instance.
  for (TracedGpu& gpu : traced) {
    const DeviceIdentity device = recording.names.device(gpu.emitter, gpu.agent);
    gpu.number = find_or_add(host, {device.identity}, device.number.value_or(gpu.agent));
    // The ROCm adapter may read counters itself, and then numbers them as it does its kernels.
    if (gpu.emitter.family == StreamFamily::kAmd)
      numbers.insert({{"amdgpu_pmu", instance_of(gpu.agent)}, gpu.number});
  }
  for (const CountedGpu& gpu : counted) numbers[{gpu.pmu, gpu.instance}] = number_of(gpu);

  for (Series& series : recording.series) {
    const auto found = numbers.find({series.pmu, series.instance});
    if (found == numbers.end()) continue;
    series.instance = instance_of(found->second);
    if (series.device) series.device = found->second;
  }
}

}  // namespace weave::timeline
