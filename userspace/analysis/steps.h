// Describes the job's steps: the usual one, and what each slow one had more of.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analysis/activities.h"
#include "analysis/step_finder.h"

namespace weave::analysis {

struct Step {
  uint64_t start = 0, ns = 0;
  uint64_t busy_ns = 0;  // The part in which the process had work running on its GPU.
};

struct Steps {
  std::string name;
  StepSource source = StepSource::kRange;
  std::vector<Step> list;    // It is in order of time, and empty if no steps were found.
  size_t warm_up_count = 0;  // The slow steps at the start. The figures below leave them out.
  uint64_t median_ns = 0, p25_ns = 0, p75_ns = 0, min_ns = 0, max_ns = 0;
  uint64_t total_ns = 0, busy_ns = 0;
  uint64_t outlier_ns = 0;  // A step that takes longer is an outlier.

  // The mean of the steps that are nearest to the median.
  uint64_t typical_busy_ns = 0;
  std::vector<Activity> typical;

  // What the longest outliers and warm-up steps had more of than a typical step, by their index.
  std::map<size_t, Activity> excess;

  bool is_outlier(size_t index) const {
    return index >= warm_up_count && list[index].ns > outlier_ns;
  }
  // Returns the indexes of all the outliers, with the slowest first.
  std::vector<size_t> slowest_outliers() const;
};

// The name of an excess's cause in JSON and SQL.
const char* cause_key_of(const Activity& activity);

// This needs no threads, so it may run beside the analysis of idle time.
Steps measure_steps(const timeline::Trace& trace, const StepTimes& times);
void explain_steps(Analyses& analyses, const StepTimes& times, Steps& steps);

}  // namespace weave::analysis
