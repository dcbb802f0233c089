// Gives each GPU one number, under which a report shows its kernels and its counters.
//
// A process numbers the GPUs that it may see, and each counter source numbers those that it finds.
// So the numbers differ between ranks, containers and sources, and GPUs are matched by their UUID
// or PCI address instead. A GPU keeps the number that a counter source gave it, as that is the one
// in nvidia-smi or amd-smi. Failing that it keeps its adapter's, and if another GPU on its host has
// that already, it takes the next free one.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "timeline/recording.h"

namespace weave::timeline {

// One process's name for a GPU on which it ran work.
struct TracedGpu {
  Emitter emitter;
  uint32_t agent;
  uint32_t number = 0;  // GpuNumbers::assign() fills this in.
};

class GpuNumbers {
 public:
  // Numbers the GPUs of one more input, and renames the input's counter series to match. The order
  // of `traced` decides which GPU keeps a contested number.
  void assign(Recording& recording, std::span<TracedGpu> traced);

 private:
  struct Host {
    std::map<std::string, uint32_t> number_by_identity;
    std::map<uint32_t, uint32_t> next_to_try;  // For each number that is taken, a higher one.
  };

  bool is_free(const std::string& host, uint32_t number);
  uint32_t find_or_add(const std::string& host, std::set<std::string> identities, uint32_t wanted);

  std::map<std::string, Host> hosts_;
};

}  // namespace weave::timeline
