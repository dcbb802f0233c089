// The sources that every Linux host has. `root` goes before each path, for tests.
#pragma once

#include "base/words.h"
#include "sources/source.h"

namespace weave::sources {

// /proc/net/dev, of our network namespace. A device's number is its ifindex.
std::unique_ptr<Source> network(const std::string& root = "");
Catalogue network_catalogue();

// Each driver's own statistics, as `ethtool -S` has them.
std::unique_ptr<Source> ethtool();

// The ports of /sys/class/infiniband.
std::unique_ptr<Source> rdma(const std::string& root = "");

// /proc/diskstats: whole devices, and the partitions named. A device's number is disk_number().
std::unique_ptr<Source> disks(Words partitions = {}, const std::string& root = "");
constexpr uint32_t disk_number(uint32_t major, uint32_t minor) { return major << 20 | minor; }

// CPU time, memory and pressure stalls.
std::unique_ptr<Source> system(const std::string& root = "");

}  // namespace weave::sources
