// What `perf weave report --diff` says: what changed from one report to another.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/report.h"

namespace weave::analysis {

struct Change {
  std::string name = {};      // The name of a total, a kernel or an idle cause.
  std::string function = {};  // Only the entries of Changes::places have this.
  uint64_t old_ns = 0, new_ns = 0;
  uint64_t old_count = 0, new_count = 0;  // Only kernels have these.

  int64_t delta() const { return static_cast<int64_t>(new_ns - old_ns); }
};

// Everything is summed over all GPUs. Apart from `totals`, each list has the largest change first.
struct Changes {
  std::vector<Change> totals;  // The span, the busy time and the idle time.
  std::vector<Change> kernels, causes;
  std::vector<Change> places;  // One for each pair of idle cause and function.
};

struct Quartiles {
  uint64_t count = 0, p25_ns = 0, median_ns = 0, p75_ns = 0;
};

// One run's steps, without its warm-up.
struct StepFigures {
  std::string name;
  Quartiles steps;
  // Those of the mean steps of about five equal blocks. Unlike the median step, these move with a
  // stall that comes every few steps. Unlike the mean, they do not move with a single one.
  Quartiles blocks;
  uint64_t mean_ns = 0;
};

struct StepChange {
  StepFigures before, after;
  Changes per_step;  // Each run's times are divided by the number of all its steps.

  // Whether each median lies outside the other run's quartiles.
  bool is_beyond_spread() const;
};

struct Diff {
  Diff(const Report& before, const Report& after);

  // The median step, or the whole run if there are no steps.
  Change headline() const;
  // Whether the job is slower by more than the given part, such as 0.05, and not by chance.
  bool is_slower_than(double limit) const;

  std::string old_file, new_file;
  Change run;  // From the first work of any GPU to the last.
  Changes whole;
  std::optional<StepChange> steps;  // Both runs must have steps.
  Warnings warnings;
};

}  // namespace weave::analysis
