// What `perf weave report` says. Times are ns; lists are sorted with the largest first.
#pragma once

#include <optional>

#include "base/distribution.h"
#include "timeline/recording.h"

namespace weave::analysis {

struct Device {
  uint32_t id = 0;
  std::string name;
  std::string identity;
  uint64_t dispatches = 0;
  uint64_t span = 0;  // From the first start to the last end.
  uint64_t busy = 0;  // The union of its kernels and copies.
};

struct Kernel {
  std::string name;
  uint32_t device = 0;
  Distribution duration;
  Distribution launch_latency;  // From the start of the launching call.
};

struct Copies {
  timeline::OperationKind kind = timeline::OperationKind::kOtherCopy;
  uint32_t device = 0;
  uint64_t bytes = 0;
  Distribution duration;
};

struct GpuSummary {
  std::vector<Device> devices;
  std::vector<Kernel> kernels;
  std::vector<Copies> copies;
  uint64_t uncorrelated = 0;
  uint64_t before_launch = 0;
};

// API calls, ranges or marks of one name.
struct Spans {
  std::string name;
  Distribution duration;
};

struct Gap {
  uint64_t start;
  std::optional<uint64_t> end;
};

// mean and max are levels for a gauge, and rates per second for a counter.
struct Counter {
  timeline::Series series;
  uint64_t readings = 0;
  std::optional<long double> total;
  std::optional<double> mean;
  std::optional<double> max;
  std::vector<Gap> gaps;
};

struct Function {
  std::string name;  // Empty if unknown.
  std::string file;
  uint64_t samples = 0;
  uint64_t period = 0;
};

struct CpuProfile {
  perfdata::EventCount event;
  std::vector<Function> functions;
};

struct Report {
  std::string file;
  std::string host;
  bool simulated = false;
  GpuSummary gpu;
  std::vector<Spans> apis;
  std::vector<Spans> ranges;
  std::vector<Spans> marks;
  std::vector<Counter> counters;
  std::vector<CpuProfile> cpu;
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  std::vector<timeline::Pause> pauses;
  Warnings warnings;
};

Report make_report(const std::string& path);

}  // namespace weave::analysis
