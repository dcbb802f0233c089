// The factors by which --what-if scales durations.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/idle_slice.h"
#include "analysis/options.h"
#include "analysis/thread_times.h"
#include "timeline/trace.h"

namespace weave::analysis {

// A function scales the host's time in it, with all that it calls. A kernel scales itself. A range,
// an operator or a module scales both the host's time in it and the work that it launches. Where
// several globs apply, their factors multiply.
class WhatIfFactors {
 public:
  // Throws Error if a glob fits nothing.
  WhatIfFactors(const timeline::Trace& trace, const std::vector<Scaling>& scalings);

  double of_host(const IdleSlice& slice);
  // `stack` is that of the launch.
  double of_work(const timeline::GpuSlice& slice, const timeline::ThreadSlice* launch,
                 timeline::StackId stack);

  // The work so far that a scaled function had launched, and that kept its time.
  uint64_t unscaled_work_ns() const { return unscaled_work_ns_; }

 private:
  struct Target {
    double factor;
    std::vector<bool> names;   // By the id in Trace::names. It serves for kernels and API calls.
    std::vector<bool> stacks;  // Whether any frame of each stack fits.
    ThreadTimes times;
  };

  const timeline::Trace& trace_;
  std::vector<Target> targets_;
  uint64_t unscaled_work_ns_ = 0;
};

}  // namespace weave::analysis
