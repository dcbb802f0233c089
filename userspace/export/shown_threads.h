// Chooses the threads that the web page and the pictures show, and their order among the GPUs.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "export/shown_gpus.h"
#include "export/task_names.h"

namespace weave::exporters {

struct ShownThread {
  timeline::TaskId pid = 0, tid = 0;
  uint64_t slices = 0;   // Its calls, ranges, marks and operators.
  uint64_t samples = 0;  // Of a CPU, or of Python.
  // The GPU below which it is drawn, as an index into Trace::devices. A thread whose process has no
  // GPU is drawn below them all.
  std::optional<uint32_t> device = {};
};

struct ShownThreads {
  std::vector<ShownThread> threads;  // Those of one process are together, with the busiest first.
  size_t all = 0;
};

ShownThreads choose_threads(const analysis::Analyses& analyses, const TaskNames& names,
                            const ShownGpus& gpus);

}  // namespace weave::exporters
