// The sources that any Linux host may have. `root` goes before each path, so that tests can supply
// their own files.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "counters/sources/source.h"

namespace weave::sources {

// The interfaces of our network namespace, from /proc/net/dev. A device's number is its ifindex.
std::unique_ptr<Source> network(const std::string& root = "");

// Each network driver's own statistics, as `ethtool -S` shows them.
std::unique_ptr<Source> ethtool();

// The ports in /sys/class/infiniband.
std::unique_ptr<Source> rdma(const std::string& root = "");

// All whole block devices and the named partitions, from /proc/diskstats. A device's number comes
// from disk_number(), which packs it as the kernel does.
std::unique_ptr<Source> disks(const std::vector<std::string>& partitions = {},
                              const std::string& root = "");
inline constexpr unsigned kMinorBits = 20;
constexpr uint32_t disk_number(uint32_t major, uint32_t minor) {
  return major << kMinorBits | minor;
}

// The whole machine's CPU time, memory and pressure stalls.
std::unique_ptr<Source> system(const std::string& root = "");

}  // namespace weave::sources
