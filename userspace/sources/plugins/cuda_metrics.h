#pragma once

#include <string>

namespace weave::sources {

struct CudaMetric {
  std::string name, metric, unit, meaning;
};

// The defaults. They fit one pass together; a chip that lacks one goes without it.
inline const CudaMetric kCudaMetrics[] = {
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
