// Tells the kernels through which ranks communicate. Those spin while they wait for other ranks.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

// Whether the kernel belongs to NCCL or a relative.
bool is_collective(std::string_view kernel);

class CollectiveKernels {
 public:
  // The globs name further kernels.
  CollectiveKernels(const timeline::Trace& trace, const std::vector<std::string>& globs);

  bool empty() const { return is_empty_; }
  bool has(const timeline::GpuSlice& slice) const {
    return !is_empty_ && slice.kind == timeline::OperationKind::kKernel &&
           by_name_slot_[slice.name_slot];
  }
  // `name` is an id in Trace::names. It may be that of a kernel that never finished.
  bool has_name(uint32_t name) const;
  // The size of the message, or 0 if that is unknown.
  uint64_t bytes_of(const timeline::GpuSlice& kernel) const;

 private:
  const timeline::Trace& trace_;
  std::vector<std::string> globs_;
  std::vector<bool> by_name_slot_;
  bool is_empty_ = true;
};

}  // namespace weave::analysis
