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
  // Grace has the same cores as other Arm CPUs, so it is known by its PMUs or by its chip's id.
  static CpuModel find(const std::string& root = "");
  std::string describe() const;
  bool is_intel() const;
  bool is_amd() const;

  std::string vendor;
  unsigned family = 0, model = 0;
  bool is_virtual = false;
  bool is_grace = false;
};

// A counter's id is its index in uncore_counters(), so the id is the same on every CPU.
struct UncoreCounter {
  const char *name, *unit, *meaning;
};
std::span<const UncoreCounter> uncore_counters();

// One event that contributes to a counter.
struct UncorePart {
  std::string pmu;    // A glob. The event is counted on every PMU that matches it.
  std::string terms;  // perf's terms. The first may be the name of an event in sysfs.
  double factor;      // kScaleFromSysfs, or what one count is worth in the counter's unit.
};
inline constexpr double kScaleFromSysfs = 0;

// A recipe is one way to get a counter: the sum of the parts' counts, each times its factor.
using UncoreRecipe = std::vector<UncorePart>;

// Returns a recipe for each kind of PMU that can give the counter on this CPU, best first.
std::vector<UncoreRecipe> uncore_recipes(const CpuModel& cpu, std::string_view counter);

// Whether the recipe uses the kind of PMU that `pmu` names without a number, such as "uncore_imc".
bool uses_pmu(const UncoreRecipe& recipe, std::string_view pmu);
// Whether any recipe for this CPU does.
bool is_supported(const CpuModel& cpu, std::string_view pmu);

// Returns a warning if this CPU's DRAM events are a guess, and otherwise an empty string.
std::string warn_of_guessed_dram_events(const CpuModel& cpu);

// A part of a recipe, on one of this machine's PMUs.
struct EncodedPart {
  Pmu pmu;
  PmuEvent event;
  double factor;
};

// Returns nothing if this machine cannot follow the recipe.
std::vector<EncodedPart> encode_recipe(const UncoreRecipe& recipe, const std::string& root);

}  // namespace weave::sources
