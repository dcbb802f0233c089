#include "record/live.h"

#include <algorithm>

#include "counters/sources/processes.h"
#include "record/diagnose.h"

namespace weave::record {
namespace {

// Only each interval's mean is shown.
constexpr int kReadingsPerInterval = 5;
// This is the rate of CPU samples and of polls, which are most of the cost for a PyTorch job.
constexpr unsigned kSamplesPerSecond = 99;

bool has_adapter(const std::vector<uint32_t>& pids) {
  return std::ranges::any_of(sources::living_members({.roots = pids}),
                             [](const auto& member) { return has_libweave(member.first); });
}

}  // namespace

void make_live(RecordJob& job, std::chrono::nanoseconds interval) {
  Warnings no_notes;
  config::Settings& settings = job.settings = config::load("", {}, no_notes);
  job.is_live = true;
  settings.flight.last = interval;

  settings.cpu_frequency = kSamplesPerSecond;
  settings.ethtool.enabled = false;
  settings.system.enabled = false;
  settings.gpu_hardware_counters = false;
  settings.counters = {"net/?x_bytes", "rdma/port_*_data", "disk/*_bytes", "uncore/package_energy",
                       "hsmp/socket_power"};
  // The source of processes stays on, because it may also be the one that sees wake-ups.
  for (config::SourceSettings* source : {&settings.network, &settings.rdma, &settings.disk,
                                         &settings.process, &settings.gpu, &settings.uncore}) {
    source->interval = interval / kReadingsPerInterval;
    source->own_rate = true;
  }
}

std::string why_no_gpu_work_yet(const RecordJob& job) {
  if (!job.command.empty()) return "the command has finished no kernel or copy that we could trace";
  if (!job.pids.empty() && !has_adapter(job.pids)) {
    return "no adapter is loaded in the process. Start it with 'perf weave run -- CMD' to attach "
           "to it later.";
  }
  static const Permission permission = find_permission();
  if (!permission.perf_opens_tracepoints())
    return "tracing a running job's GPU work needs privilege: " + permission.remedy;
  return "no process that was started with 'perf weave run' has finished any since we attached";
}

}  // namespace weave::record
