#include "export/task_names.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/text.h"
#include "report/findings.h"
#include "report/numbers.h"

namespace weave::exporters {
namespace {

constexpr size_t kMaxNameWidth = 70;

std::string with_rank(std::optional<uint32_t> rank, const std::string& name) {
  return elide(printable(rank ? fmt::format("rank {}, {}", *rank, name) : name), kMaxNameWidth);
}

}  // namespace

std::string title_of(const timeline::Trace& trace) {
  const std::filesystem::path first = trace.inputs[0].file;
  std::string title = first.filename();
  if (trace.inputs.size() > 1) {
    const bool share_folder = std::ranges::all_of(trace.inputs, [&](const timeline::Input& input) {
      return std::filesystem::path(input.file).parent_path() == first.parent_path();
    });
    const std::string folder = share_folder ? first.parent_path().filename() : "";
    title = report::counted(trace.inputs.size(), "rank") + (folder.empty() ? "" : " in " + folder);
  }
  return elide(printable(title), kMaxNameWidth);
}

TaskNames::TaskNames(analysis::Analyses& analyses, const analysis::Report& report)
    : trace_(analyses.trace), one_host_(report.one_host), users_(trace_.devices.size()) {
  for (size_t slot = 0; slot < trace_.slot_pids.size(); ++slot) {
    if (analyses.selection.has_process(trace_.slot_pids[slot]))
      users_[trace_.slot_devices[slot]].insert(trace_.slot_pids[slot]);
  }
  const std::vector<analysis::Participant>& participants = analyses.collectives().participants;
  if (trace_.inputs.size() > 1 || participants.size() < 2) return;
  for (const analysis::Participant& participant : participants) {
    ranks_by_device_.emplace(participant.device, participant.rank);
    ranks_by_process_.emplace(participant.pid, participant.rank);
  }
}

std::optional<uint32_t> TaskNames::rank_of_process(timeline::TaskId pid) const {
  if (!ranks_by_process_.empty()) {
    if (ranks_by_process_.count(pid) != 1) return std::nullopt;
    return ranks_by_process_.find(pid)->second;
  }
  const timeline::Input* input = trace_.input_of(pid);
  if (input == nullptr || (!input->rank && trace_.inputs.size() == 1)) return std::nullopt;
  return analysis::rank_of(trace_, pid);
}

// A GPU that several ranks share has none.
std::optional<uint32_t> TaskNames::rank_of_gpu(uint32_t device) const {
  if (const auto found = ranks_by_device_.find(device); found != ranks_by_device_.end())
    return found->second;
  std::set<std::optional<uint32_t>> ranks;
  for (const timeline::TaskId pid : users_[device]) ranks.insert(rank_of_process(pid));
  return ranks.size() == 1 ? *ranks.begin() : std::nullopt;
}

std::string TaskNames::gpu(uint32_t device) const {
  return with_rank(rank_of_gpu(device), report::device_name(trace_.devices[device], one_host_));
}

std::string TaskNames::thread(timeline::TaskId pid, timeline::TaskId tid) const {
  std::string text = fmt::format("thread {}", trace_.local_id(tid));
  const auto name = trace_.thread_names.find(tid);
  if (name != trace_.thread_names.end() && !name->second.empty()) {
    // PyTorch's names are of the form "thread 12 (python)" already.
    text = name->second.starts_with(text) ? name->second : text + " (" + name->second + ")";
  }
  return with_rank(rank_of_process(pid), text);
}

std::string TaskNames::queue(const timeline::GpuSlice& slice) const {
  std::string name = fmt::format("queue {}", slice.queue);
  if (users_[trace_.device_of(slice)].size() < 2) return name;
  return fmt::format("{} of process {}", name, trace_.local_id(slice.pid));
}

}  // namespace weave::exporters
