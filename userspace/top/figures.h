// Works out what `top` shows of one interval, from a small recording of it.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "analysis/analyses.h"
#include "base/step_time.h"
#include "perfdata/loss.h"
#include "perfdata/side_format.h"

namespace weave::symbols {
struct Cache;
}

namespace weave::top {

struct KernelFigures {
  std::string name;
  uint64_t count = 0;  // How often it started in the interval.
  uint64_t ns = 0;     // How long it ran within the interval.
};

struct GpuFigures : timeline::TraceDevice {
  uint64_t dispatches = 0;
  uint64_t busy_ns = 0;
  std::optional<StepTime> step = {};
  std::optional<double> watts = {};
  // Unlike a report's, these include the time before the first work and after the last.
  std::vector<analysis::IdleCause> idle = {};
  std::vector<KernelFigures> kernels = {};
};

// What one network interface, RDMA port or disk has moved.
struct Traffic {
  std::string name;
  double in_per_second = 0, out_per_second = 0;  // In bytes. For a disk, "in" is reading.
};

// Lists have their largest entry first, except that the GPUs are in order of their numbers.
struct Figures {
  uint64_t ns() const { return time.end - time.start; }

  timeline::Interval time = {};
  bool simulated = false;
  std::vector<GpuFigures> gpus = {};
  analysis::WithoutGpu without_gpu = {};
  std::optional<double> cpu_watts = {};  // That of all the sockets together.
  std::vector<Traffic> network = {}, disks = {};
  std::vector<perfdata::Loss> losses = {};
  std::vector<perfdata::Absence> absent = {};
  Warnings warnings = {};
};

// Reads the recordings of one job in turn, and loads each binary's symbols only once.
class FigureReader {
 public:
  // `gpus` has the numbers of the GPUs that are wanted. If it is empty, all are.
  FigureReader(analysis::Libraries libraries, std::vector<uint32_t> gpus);
  ~FigureReader();

  // `steps` has each process's step time, by pid. Throws Error.
  Figures read(const std::string& path, const std::map<uint32_t, StepTime>& steps);

 private:
  bool is_wanted(uint32_t gpu) const;

  const analysis::ReportOptions options_;
  const std::vector<uint32_t> wanted_gpus_;
  const std::unique_ptr<symbols::Cache> symbols_;
};

}  // namespace weave::top
