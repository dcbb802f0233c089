// The CUPTI metrics that nvgpu_pmu samples unless the user names others.
#pragma once

#include <string_view>

namespace weave::sources {

struct CudaMetric {
  std::string_view name;  // This is our name for the counter.
  std::string_view cupti_name, unit, meaning;
};

// A GPU can sample all of these in one pass. Those that a chip lacks are left out.
inline constexpr CudaMetric kCudaMetrics[] = {
    {"sm_active", "sm__cycles_active.avg.pct_of_peak_sustained_elapsed", "%",
     "Time in which an SM has a warp, over all SMs"},
    {"warp_occupancy", "sm__warps_active.avg.pct_of_peak_sustained_elapsed", "%",
     "Resident warps, of the most that fit"},
    {"dram_read", "dram__read_throughput.avg.pct_of_peak_sustained_elapsed", "%",
     "Reads, of the memory's peak"},
    {"dram_write", "dram__write_throughput.avg.pct_of_peak_sustained_elapsed", "%",
     "Writes, of the memory's peak"},
    {"pcie_read_bytes", "pcie__read_bytes.sum", "bytes", "Received over PCIe"},
    {"pcie_write_bytes", "pcie__write_bytes.sum", "bytes", "Sent over PCIe"},
    {"nvlink_rx_bytes", "nvlrx__bytes.sum", "bytes", "Received over NVLink"},
    {"nvlink_tx_bytes", "nvltx__bytes.sum", "bytes", "Sent over NVLink"},
};

}  // namespace weave::sources
