// What the page and the pictures call the recording, and its GPUs, processes and threads.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "analysis/analyses.h"

namespace weave::exporters {

// Returns the name of the one file, or such a text as "8 ranks in traces". It is printable.
std::string title_of(const timeline::Trace& trace);

// A name starts with the rank, wherever the job has ranks.
class TaskNames {
 public:
  TaskNames(analysis::Analyses& analyses, const analysis::Report& report);

  // A device is an index into Trace::devices.
  const std::set<timeline::TaskId>& users_of(uint32_t device) const { return users_[device]; }
  std::optional<uint32_t> rank_of_gpu(uint32_t device) const;

  std::string gpu(uint32_t device) const;
  std::string thread(timeline::TaskId pid, timeline::TaskId tid) const;
  std::string queue(const timeline::GpuSlice& slice) const;

 private:
  std::optional<uint32_t> rank_of_process(timeline::TaskId pid) const;

  const timeline::Trace& trace_;
  bool one_host_;
  std::vector<std::set<timeline::TaskId>> users_;
  // For one file that holds several ranks. A process that drives several GPUs is no one rank.
  std::map<uint32_t, uint32_t> ranks_by_device_;
  std::multimap<timeline::TaskId, uint32_t> ranks_by_process_;
};

}  // namespace weave::exporters
