// Which events make up each uncore counter on each CPU. A new CPU is a new row in uncore_table.cpp.
#pragma once

#include <span>

#include "sources/pmu_event.h"

namespace weave::sources {

struct CpuModel {
  // From /proc/cpuinfo.
  static CpuModel find(const std::string& root = "");
  std::string describe() const;

  std::string vendor;
  unsigned family = 0, model = 0;
  bool is_virtual = false;
};

// Its place in uncore_counters() is its id, which is the same on every CPU.
struct UncoreCounter {
  const char *name, *unit, *meaning;
};
std::span<const UncoreCounter> uncore_counters();

// A counter is the sum of its parts' counts, each times its factor.
struct UncorePart {
  std::string pmu;  // A glob.
  std::string terms;
  double factor;  // 0 for the scale in sysfs.
};

// For one counter, by PMU: the first of those that the machine has is the one to use.
std::vector<std::vector<UncorePart>> uncore_recipes(const CpuModel& cpu, std::string_view counter);

// Whether any counter has a recipe with such a PMU.
bool is_supported(const CpuModel& cpu, std::string_view pmu);

}  // namespace weave::sources
