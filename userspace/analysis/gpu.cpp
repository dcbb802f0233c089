#include "analysis/gpu.h"

#include <algorithm>
#include <set>

#include "symbols/demangle.h"

namespace weave::analysis {
namespace {

using timeline::Emitter;
using timeline::Operation;
using timeline::OperationKind;

// The calls that share one correlation id. Ids repeat after an exec, or when a pid is reused.
class Launches {
 public:
  void add(const Operation& call) {
    if (!same_id(call)) starts_.clear();
    id_ = {call.emitter, call.correlation};
    starts_.push_back(call.start);
  }

  // The last that began before the operation, or else the first.
  std::optional<uint64_t> start_for(const Operation& operation) const {
    if (starts_.empty() || !same_id(operation)) return std::nullopt;
    const auto after = std::ranges::upper_bound(starts_, operation.start);
    return after == starts_.begin() ? *after : *std::prev(after);
  }

 private:
  bool same_id(const Operation& other) const {
    return id_ == std::pair(other.emitter, other.correlation);
  }

  std::pair<Emitter, uint64_t> id_{};
  std::vector<uint64_t> starts_;
};

struct Interval {
  uint32_t device;
  uint64_t start;
  uint64_t end;

  bool operator<(const Interval& other) const { return start < other.start; }
};

class Summariser {
 public:
  explicit Summariser(timeline::Recording& recording) : recording_(recording) {}

  void add(const Operation& operation, std::optional<uint64_t> launch) {
    const uint32_t device = device_of(operation);
    intervals_.add({device, operation.start, operation.end});
    if (operation.kind != OperationKind::kKernel) {
      Copies& copies = copies_[{device, operation.kind}];
      copies.kind = operation.kind;
      copies.device = summary_.devices[device].id;
      copies.bytes += operation.bytes;
      copies.duration.add(operation.end - operation.start);
      return;
    }

    ++summary_.devices[device].dispatches;
    Kernel& kernel = kernel_of(operation, device);
    kernel.duration.add(operation.end - operation.start);
    if (!launch) {
      ++summary_.uncorrelated;
    } else if (operation.start < *launch) {
      ++summary_.before_launch;
    } else {
      kernel.launch_latency.add(operation.start - *launch);
    }
  }

  GpuSummary finish() {
    measure_busy_time();
    for (auto& [key, kernel] : kernels_) summary_.kernels.push_back(std::move(kernel));
    for (auto& [key, copies] : copies_) summary_.copies.push_back(std::move(copies));
    const auto longer = [](const auto& a, const auto& b) {
      return a.duration.total() > b.duration.total();
    };
    std::ranges::stable_sort(summary_.kernels, longer);
    std::ranges::stable_sort(summary_.copies, longer);
    std::ranges::sort(summary_.devices, {}, &Device::id);
    return std::move(summary_);
  }

 private:
  // A device keeps the number that its program gave it, unless another has that already.
  uint32_t device_of(const Operation& operation) {
    const auto [entry, is_new] = device_of_agent_.try_emplace({operation.emitter, operation.agent});
    if (!is_new) return entry->second;

    timeline::DeviceIdentity who = recording_.names.device(operation.emitter, operation.agent);
    const auto [known, is_first] =
        device_of_identity_.try_emplace(who.identity, summary_.devices.size());
    if (is_first) {
      uint32_t id = operation.agent;
      while (!device_ids_.insert(id).second) ++id;
      summary_.devices.push_back(
          {.id = id, .name = std::move(who.name), .identity = std::move(who.identity)});
    }
    return entry->second = known->second;
  }

  Kernel& kernel_of(const Operation& operation, uint32_t device) {
    Kernel*& kernel = kernel_of_id_[{operation.emitter, operation.kernel_id, device}];
    if (kernel != nullptr) return *kernel;

    const auto emitted = recording_.names.kernel(operation.emitter, operation.kernel_id);
    if (emitted.cut_short) recording_.lose("kernel names", "only their start was recorded", 1);
    std::string name = symbols::demangle(emitted.name);
    kernel = &kernels_[{device, name}];
    kernel->name = std::move(name);
    kernel->device = summary_.devices[device].id;
    return *kernel;
  }

  void measure_busy_time() {
    std::vector<uint64_t> busy_until(summary_.devices.size());
    intervals_.drain([&](const Interval& interval) {
      Device& device = summary_.devices[interval.device];
      uint64_t& until = busy_until[interval.device];
      if (until == 0) until = interval.start;
      if (interval.end <= until) return;
      device.busy += interval.end - std::max(until, interval.start);
      device.span += interval.end - until;
      until = interval.end;
    });
  }

  timeline::Recording& recording_;
  GpuSummary summary_;
  std::map<std::pair<Emitter, uint32_t>, uint32_t> device_of_agent_;
  std::map<std::string, uint32_t> device_of_identity_;
  std::set<uint32_t> device_ids_;
  std::map<std::tuple<Emitter, uint64_t, uint32_t>, Kernel*> kernel_of_id_;
  std::map<std::pair<uint32_t, std::string>, Kernel> kernels_;
  std::map<std::pair<uint32_t, OperationKind>, Copies> copies_;
  SpillSorter<Interval> intervals_;
};

}  // namespace

bool GpuAnalysis::Item::operator<(const Item& other) const {
  const auto key = [](const Item& item) {
    const Operation& o = item.operation;
    return std::tie(o.emitter.pid, o.emitter.amd, o.correlation, item.is_operation, o.start);
  };
  return key(*this) < key(other);
}

void GpuAnalysis::add(const Operation& operation) { items_.add({operation, true}); }

void GpuAnalysis::add(const timeline::ApiCall& call) {
  if (call.correlation == 0) return;
  Item item{};
  item.operation.emitter = call.emitter;
  item.operation.correlation = call.correlation;
  item.operation.start = call.start;
  items_.add(item);
}

GpuSummary GpuAnalysis::finish(timeline::Recording& recording) {
  Summariser summariser(recording);
  Launches launches;
  items_.drain([&](const Item& item) {
    if (item.is_operation) {
      summariser.add(item.operation, launches.start_for(item.operation));
    } else {
      launches.add(item.operation);
    }
  });

  GpuSummary summary = summariser.finish();
  recording.lose("launch calls", "not recorded, so their kernels are uncorrelated",
                 summary.uncorrelated);
  if (summary.before_launch > 0) {
    recording.warnings.push_back(fmt::format(
        "{} kernels seem to start before their launch call, so the emitter's clocks disagree. They "
        "are left out of launch latencies.",
        summary.before_launch));
  }
  return summary;
}

}  // namespace weave::analysis
