// Says which of the kernel's PMU events make up each uncore counter on each model of CPU. To
// support a new CPU, add rows to the tables in uncore_table.cpp.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "counters/sources/pmu_event.h"

namespace weave::sources {

struct CpuModel {
  // Reads the first CPU of /proc/cpuinfo. The vendor stays empty on a machine that is not x86.
  static CpuModel find(const std::string& root = "");
  std::string describe() const;
  bool is_intel() const;
  bool is_amd() const;

  std::string vendor;
  unsigned family = 0, model = 0;
  bool is_virtual = false;
};

// A counter's id is its index in uncore_counters(), so the id is the same on every CPU.
struct UncoreCounter {
  const char *name, *unit, *meaning;
};
std::span<const UncoreCounter> uncore_counters();

// One event that contributes to a counter.
struct UncorePart {
  std::string pmu;    // A glob. The event is counted on every PMU that matches it.
  std::string terms;  // Either perf's terms, or the name of an event in sysfs.
  double factor;      // kScaleFromSysfs, or what one count is worth in the counter's unit.
};
inline constexpr double kScaleFromSysfs = 0;

// A recipe is one way to get a counter: the sum of the parts' counts, each times its factor.
using UncoreRecipe = std::vector<UncorePart>;

// Returns a recipe for each kind of PMU that can give the counter on this CPU, best first.
std::vector<UncoreRecipe> uncore_recipes(const CpuModel& cpu, std::string_view counter);

// Whether any recipe for this CPU uses a PMU whose name starts with `pmu`.
bool is_supported(const CpuModel& cpu, std::string_view pmu);

}  // namespace weave::sources
