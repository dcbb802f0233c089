// The two sources that count each process of a job: one uses BPF, and the other reads /proc. A
// device's number is the pid. A process's totals never include those of children that it reaped.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "counters/sources/source.h"
#include "perfdata/side_format.h"

namespace weave::sources {

// Some processes and their descendants.
struct ProcessTree {
  std::vector<uint32_t> roots;
  uint32_t max_depth = UINT32_MAX;  // 0 means the roots alone.
  // If this is not 0, it is the pid of the process that inherits the tree's orphans. Any new child
  // of that process is then taken to belong to the tree.
  uint32_t subreaper = 0;
};

// A read calls this once for each time that something outside the tree has woken a thread in it.
using OnWakeup = std::function<void(const perfdata::OutsideWakeup&)>;

// This source sees every process, however short its life. It needs CAP_BPF and CAP_PERFMON.
std::unique_ptr<Source> processes_by_bpf(const ProcessTree& tree, OnWakeup on_wakeup = {});

// This source sees only processes that are alive during a read, and cannot count TCP bytes.
std::unique_ptr<Source> processes_by_proc(const ProcessTree& tree);

// The ids of the counters. All but the last are in the order of the totals in bpf/processes.h.
enum ProcessCounter : uint32_t {
  kProcessCpu,
  kProcessReadBytes,
  kProcessWriteBytes,
  kProcessReadChars,
  kProcessWriteChars,
  kProcessTcpSent,
  kProcessTcpReceived,
  kProcessRss
};
Catalog process_catalog();

// The fields of /proc/PID/stat that we use.
struct ProcessStat {
  std::string comm;
  char state;
  uint32_t parent;
  uint64_t started;  // In clock ticks since boot.
};
std::optional<ProcessStat> parse_process_stat(std::string_view text);
// Returns nothing if there is no such process.
std::optional<ProcessStat> read_process_stat(uint32_t pid);

// The counters from kProcessReadBytes to kProcessWriteChars, as /proc/PID/io has them.
using ProcessIo = std::array<uint64_t, 4>;
std::optional<ProcessIo> parse_process_io(std::string_view text);

// Returns the pid of every process that /proc shows, in ascending order.
std::vector<uint32_t> all_pids();

// Maps the pid of each root, and of each of their living descendants, to its depth in the tree.
std::map<uint32_t, uint32_t> living_members(const ProcessTree& tree);

}  // namespace weave::sources
