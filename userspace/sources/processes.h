// Each process of a tree. A device's number is its pid, and no total holds a reaped child's.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "base/side_format.h"
#include "sources/source.h"

namespace weave::sources {

struct ProcessTree {
  std::vector<uint32_t> roots;
  uint32_t max_depth = UINT32_MAX;  // 0 is the roots alone.
  uint32_t adopter = 0;             // A subreaper, whose new children are the tree's orphans.
};

// Called during a read, for each time that something outside the tree has woken a thread in it.
using OnWakeup = std::function<void(const side::Wakeup&)>;

// Sees every process, however short its life. Needs CAP_BPF and CAP_PERFMON.
std::unique_ptr<Source> processes_by_bpf(const ProcessTree& tree, OnWakeup on_wakeup = {});

// Sees those that live through a reading, and no TCP bytes.
std::unique_ptr<Source> processes_by_proc(const ProcessTree& tree);

// The counters' ids. The totals are in the order of bpf/processes.h.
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
Catalogue process_catalogue();

struct ProcessStat {
  std::string comm;
  char state;
  uint32_t parent;
  uint64_t started;  // In clock ticks.
};
std::optional<ProcessStat> parse_process_stat(std::string_view text);

// kProcessReadBytes to kProcessWriteChars, from /proc/PID/io.
using ProcessIo = std::array<uint64_t, 4>;
std::optional<ProcessIo> parse_process_io(std::string_view text);

// The depth of each process that is in the tree now.
std::map<uint32_t, uint32_t> living_members(const ProcessTree& tree);

}  // namespace weave::sources
