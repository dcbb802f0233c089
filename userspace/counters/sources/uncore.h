// The sources that count the parts of a CPU socket outside its cores. `root` goes before each path,
// so that tests can supply their own files.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "counters/sources/source.h"
#include "counters/sources/uncore_table.h"

namespace weave::sources {

// weave_uncore, which is built on the kernel's own PMUs. Its devices are sockets and L3 domains.
// `events` are counted as well as the usual counters, and are written as for perf: "msr/tsc/".
std::unique_ptr<Source> uncore(const std::vector<std::string>& events = {},
                               const std::string& root = "");

// weave_hsmp, which asks the firmware of EPYC CPUs through its mailbox, the Host System Management
// Port. It sends no message that changes anything.
std::unique_ptr<Source> hsmp(const std::string& root = "");

// Says why /dev/hsmp cannot be read, or returns an empty string if it can.
std::string why_no_hsmp(const CpuModel& cpu, const std::string& root = "");

}  // namespace weave::sources
