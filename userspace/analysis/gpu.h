// Sums the GPUs' slices by device, by kernel and by kind of copy.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "analysis/idle_table.h"
#include "analysis/usage.h"
#include "base/distribution.h"
#include "timeline/trace.h"

namespace weave::analysis {

class CollectiveKernels;
class Selection;

struct DeviceSummary : timeline::TraceDevice {
  std::vector<IdleCause> idle;                  // Between its first work and its last.
  std::vector<IdleCause> lead = {}, tail = {};  // Before the first, and after the last.
  bool selected = false;  // It is true for all the devices of a finished report.
  uint64_t dispatches = 0;
  uint64_t span = 0;           // The time from the start of its first slice to the end of its last.
  uint64_t busy = 0;           // The time in which it ran at least one kernel, copy or fill.
  uint64_t collective = 0;     // The part of the busy time in which only collective kernels ran.
  uint64_t communication = 0;  // The time in which it ran any collective kernel.
  uint64_t overlapped = 0;     // The part of that in which it ran another kernel too.
};

// All the dispatches of one kernel on one GPU.
struct Kernel {
  std::string name;
  uint32_t device = 0;  // The GPU's number on its host.
  std::string host;
  Distribution duration;
  // It is measured from the start of the launching call. Of a graph, only the first node has one.
  Distribution launch_latency;
  std::vector<Usage> usage;
};

// All the dispatches of one kernel, on all GPUs.
struct KernelTotal {
  std::string name;
  uint64_t ns = 0;
  std::vector<size_t> rows = {};  // One for each GPU, as indexes into GpuSummary::kernels.
};

// All the copies or fills of one kind on one GPU.
struct Copies {
  timeline::OperationKind kind = timeline::OperationKind::kOtherCopy;
  uint32_t device = 0;
  std::string host;
  uint64_t bytes = 0;
  std::optional<uint64_t> pageable_bytes;  // This is empty if the runtime does not tell.
  Distribution duration;
};

struct GpuSummary {
  std::vector<DeviceSummary> devices;  // In a finished report, these are sorted by host and number.
  std::vector<Kernel> kernels;
  std::vector<KernelTotal> kernel_totals;
  std::vector<Copies> copies;
  uint64_t uncorrelated = 0;   // The kernels whose launching call was not recorded.
  uint64_t before_launch = 0;  // The kernels that seem to start before their launching call.

  // Merges the durations, or the launch latencies, of the kernel's rows.
  Distribution merged(const KernelTotal& kernel, Distribution Kernel::*values) const;
};

// The summary's devices are those of the trace, in the same order. That includes devices with no
// selected slices. Their idle causes are left empty.
GpuSummary summarise_gpus(const timeline::Trace& trace, const Selection& selection,
                          const CollectiveKernels& collectives);

}  // namespace weave::analysis
