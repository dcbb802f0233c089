// What `perf weave report` says, as plain data. report/ turns it into text and JSON.
//
// Each part is declared beside the analysis that makes it. In all of them, times are in ns, and
// lists have their largest entry first, unless a comment says otherwise.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "analysis/advice.h"
#include "analysis/collectives.h"
#include "analysis/counters.h"
#include "analysis/cpu.h"
#include "analysis/ending.h"
#include "analysis/gpu.h"
#include "analysis/options.h"
#include "analysis/owners.h"
#include "analysis/ranks.h"
#include "analysis/steps.h"
#include "analysis/thread_slices.h"
#include "base/background.h"
#include "base/error.h"
#include "catalog/metrics.h"
#include "perfdata/census.h"
#include "perfdata/side_format.h"
#include "timeline/trace.h"

namespace weave::analysis {

// What the job's main thread did, in a recording that has no GPU work at all.
struct WithoutGpu {
  uint32_t pid = 0;
  std::string name;
  std::vector<IdleCause> causes;  // It is empty if there is GPU work, or the thread was not polled.
};

struct Report {
  // These are out of line, so that the files that use a report need not compile them.
  Report();
  Report(Report&& other) noexcept;
  Report& operator=(Report&& other) noexcept;
  ~Report();

  std::string file;  // The names of all the inputs.
  std::string host;  // It is empty unless `one_host` is true.
  bool one_host = true;
  bool simulated = false;
  GpuSummary gpu;
  Ending ending;
  Answers answers;
  Steps steps;
  Owners owners;
  std::vector<IdleCause> idle;             // That of all the GPUs together.
  std::vector<CollectiveRow> collectives;  // These are in order of time.
  WorldSize world_size;
  WithoutGpu without_gpu;
  std::vector<PythonLine> python_lines;
  std::vector<Rank> ranks;  // These are in order of rank.
  std::vector<catalog::Metric> metrics;
  uint64_t unwound_stacks = 0, truncated_stacks = 0;
  uint64_t repeated_records = 0;
  std::vector<Spans> apis;
  std::vector<Spans> ranges;
  std::vector<Spans> marks;
  std::vector<CounterSummary> counters;  // These are sorted by name.

  // The rest are in the order of the inputs.
  std::vector<CpuProfile> cpu;
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  std::vector<timeline::Pause> pauses;
  Warnings warnings;
};

// Reads the files that the options name. Throws Error. Freeing a large trace takes a while, so a
// caller may have that done in the background.
Report make_report(const ReportOptions& options, Background* freeing = nullptr);

}  // namespace weave::analysis
