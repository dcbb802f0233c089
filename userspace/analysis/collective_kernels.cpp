#include "analysis/collective_kernels.h"

#include <algorithm>
#include <cctype>

#include "analysis/name_filter.h"
#include "analysis/name_match.h"

namespace weave::analysis {
namespace {

using timeline::ThreadSlice;

// NCCL gives a collective's size with a range, and launches the kernel inside that range.
uint64_t bytes_of_range_around(const timeline::Trace& trace, const ThreadSlice& launch) {
  // Other threads of the process may have begun ranges since, but seldom more than one for a GPU.
  constexpr int kMaxCandidates = 64;
  auto size = std::upper_bound(trace.range_bytes.begin(), trace.range_bytes.end(),
                               timeline::RangeBytes{launch.pid, launch.start});
  for (int tried = 0; tried < kMaxCandidates && size != trace.range_bytes.begin(); ++tried) {
    if ((--size)->pid != launch.pid) break;
    const ThreadSlice wanted = {.start = size->range_start, .end = UINT64_MAX, .tid = launch.tid};
    const auto range = std::lower_bound(trace.ranges.begin(), trace.ranges.end(), wanted);
    if (range != trace.ranges.end() && range->tid == wanted.tid && range->start == wanted.start)
      return range->end >= launch.start ? size->bytes : 0;
  }
  return 0;
}

bool is_named(const std::string& kernel, const std::vector<std::string>& globs) {
  return is_collective(kernel) || std::ranges::any_of(globs, [&](const std::string& glob) {
           return matches_name(glob, kernel);
         });
}

}  // namespace

// vLLM has an all-reduce of its own, and DeepEP two namespaces. Each name must begin a word of the
// kernel's name, outside its arguments.
bool is_collective(std::string_view kernel) {
  kernel = kernel.substr(0, kernel.find_first_of("<("));
  for (const std::string_view library :
       {"nccl", "rccl", "msccl", "hccl", "cross_device_reduce", "deep_ep::", "dpsk::ep::"}) {
    const size_t at = kernel.find(library);
    if (at == std::string_view::npos) continue;
    if (at == 0 || std::isalnum(static_cast<unsigned char>(kernel[at - 1])) == 0) return true;
  }
  return false;
}

CollectiveKernels::CollectiveKernels(const timeline::Trace& trace,
                                     const std::vector<std::string>& globs)
    : trace_(trace), globs_(globs) {
  NameFilter collectives(trace.names,
                         [&](const std::string& name) { return is_named(name, globs); });
  for (const uint32_t name : trace.slot_names) {
    by_name_slot_.push_back(collectives.accepts(name));
    is_empty_ = is_empty_ && !by_name_slot_.back();
  }
}

bool CollectiveKernels::has_name(uint32_t name) const {
  return is_named(trace_.names.text(name), globs_);
}

uint64_t CollectiveKernels::bytes_of(const timeline::GpuSlice& kernel) const {
  if (kernel.bytes != 0 || trace_.range_bytes.empty() || !has(kernel)) return kernel.bytes;
  const ThreadSlice* launch = trace_.launch_of(kernel);
  return launch != nullptr ? bytes_of_range_around(trace_, *launch) : 0;
}

}  // namespace weave::analysis
