#pragma once

#include <map>

#include "sources/source.h"
#include "sources/uncore_table.h"

namespace weave::sources {

// weave_uncore, from the kernel's own PMUs. Its devices are sockets and L3 domains. `events` are
// further ones, as perf writes them: "msr/tsc/".
std::unique_ptr<Source> uncore(const Words& events = {}, const std::string& root = "");

// weave_hsmp, from the firmware's mailbox on EPYC. It sends no message that changes anything.
std::unique_ptr<Source> hsmp(const std::string& root = "");

// Why this machine has no such PMU, and the remedy.
std::string why_no_pmu(const CpuModel& cpu, const std::string& pmu, const std::string& root = "");
// Empty if /dev/hsmp can be opened.
std::string why_no_hsmp(const CpuModel& cpu, const std::string& root = "");

// The socket of each online CPU.
std::map<int, unsigned> sockets_of_cpus(const std::string& root);

}  // namespace weave::sources
