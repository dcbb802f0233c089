#include "analysis/collectives.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "analysis/collective_kernels.h"
#include "analysis/ranks.h"
#include "analysis/selection.h"
#include "analysis/sort_rows.h"
#include "base/flat_map.h"

namespace weave::analysis {
namespace {

using timeline::GpuSlice;

class Matcher {
 public:
  Matcher(const timeline::Trace& trace, const CollectiveKernels& kernels)
      : trace_(trace), kernels_(kernels) {
    FlatMap<uint32_t> participant_plus_one;
    for (const GpuSlice& slice : trace.gpu_slices) {
      if (!kernels.has(slice)) continue;
      uint32_t& index = participant_plus_one[{slice.pid, trace.device_of(slice)}];
      if (index == 0) {
        result_.participants.push_back({.pid = slice.pid, .device = trace.device_of(slice)});
        index = static_cast<uint32_t>(result_.participants.size());
      }
      runs_.push_back({&slice, index - 1});
    }
  }

  MatchedCollectives match() {
    match_by_count();
    if (!is_match_by_count_sound()) match_by_overlap();
    for (size_t i = 0; i < runs_.size(); ++i) {
      const GpuSlice& kernel = *runs_[i].kernel;
      result_.participants[runs_[i].participant].waited_ns +=
          std::min(kernel.end, result_.list[result_.of_kernel[i]].last_start) - kernel.start;
    }
    number_ranks();
    return std::move(result_);
  }

 private:
  struct Run {
    const GpuSlice* kernel;
    uint32_t participant;
  };

  uint32_t begin_collective(const GpuSlice& kernel) {
    result_.list.push_back({.name = trace_.name_of(kernel), .start = kernel.start});
    return static_cast<uint32_t>(result_.list.size() - 1);
  }

  // Runs come in order of start, so each is the last so far.
  void join(uint32_t index, const Run& run) {
    const GpuSlice& kernel = *run.kernel;
    Collective& collective = result_.list[index];
    ++collective.rank_count;
    collective.last = run.participant;
    collective.last_start = kernel.start;
    collective.first_end = std::min(collective.first_end, kernel.end);
    collective.end = std::max(collective.end, kernel.end);
    collective.transfer_ns = std::min(collective.transfer_ns, kernel.end - kernel.start);
    collective.bytes = std::max(collective.bytes, kernels_.bytes_of(kernel));
    result_.of_kernel.push_back(index);
  }

  // Every rank's Nth kernel of one name is the same collective. That holds whatever the clocks say.
  void match_by_count() {
    FlatMap<std::vector<uint32_t>> by_name;
    FlatMap<size_t> counts;
    for (const Run& run : runs_) {
      const uint32_t name = trace_.name_of(*run.kernel);
      std::vector<uint32_t>& collectives = by_name[{name, 0}];
      const size_t number = counts[{name, run.participant}]++;
      if (number == collectives.size()) collectives.push_back(begin_collective(*run.kernel));
      join(collectives[number], run);
    }
  }

  // Counting goes wrong if the ranks were recorded from different points, or form separate groups.
  // On one host that shows, because the kernels of a true collective run at the same time.
  bool is_match_by_count_sound() const {
    size_t overlapping = 0;
    for (const Collective& collective : result_.list) {
      if (collective.rank_count != result_.participants.size()) return false;
      if (collective.last_start <= collective.first_end) ++overlapping;
    }
    const bool has_several_clocks = std::ranges::any_of(
        trace_.inputs, [&](const auto& input) { return input.host != trace_.inputs[0].host; });
    // Dumps begin wherever their windows do, so equal counts may be chance.
    const bool has_dump = std::ranges::any_of(
        trace_.inputs, [](const auto& input) { return input.dump_window.has_value(); });
    return (has_several_clocks && !has_dump) || 2 * overlapping >= result_.list.size();
  }

  // A kernel joins the oldest collective of its name that no rank has finished, and that it is not
  // in yet.
  void match_by_overlap() {
    // The limit keeps kernels that never end from taking quadratic time.
    constexpr size_t kMaxOpen = 64;
    result_.list.clear();
    result_.of_kernel.clear();
    FlatMap<std::vector<uint32_t>> open_by_name;
    FlatMap<uint32_t> next_allowed;
    for (const Run& run : runs_) {
      const uint32_t name = trace_.name_of(*run.kernel);
      std::vector<uint32_t>& open = open_by_name[{name, 0}];
      std::erase_if(
          open, [&](uint32_t index) { return result_.list[index].first_end < run.kernel->start; });
      if (open.size() == kMaxOpen) open.erase(open.begin());
      uint32_t& allowed = next_allowed[{name, run.participant}];
      if (open.empty() || open.back() < allowed) open.push_back(begin_collective(*run.kernel));
      const uint32_t index = *std::lower_bound(open.begin(), open.end(), allowed);
      allowed = index + 1;
      join(index, run);
    }
  }

  void number_ranks() {
    std::vector<Participant>& participants = result_.participants;
    std::set<const timeline::Input*> inputs;
    for (Participant& participant : participants) {
      inputs.insert(trace_.input_of(participant.pid));
      participant.rank = rank_of(trace_, participant.pid);
    }
    if (inputs.size() == participants.size()) return;
    const auto key_of = [&](size_t index) {
      const Participant& participant = participants[index];
      return std::tuple(participant.rank, trace_.devices[participant.device].id, participant.pid);
    };
    uint32_t rank = 0;
    for (const size_t index : sorted_indexes(
             participants.size(), [&](size_t a, size_t b) { return key_of(a) < key_of(b); }))
      participants[index].rank = rank++;
  }

  const timeline::Trace& trace_;
  const CollectiveKernels& kernels_;
  std::vector<Run> runs_;
  MatchedCollectives result_;
};

}  // namespace

MatchedCollectives match_collectives(const timeline::Trace& trace,
                                     const CollectiveKernels& kernels) {
  return kernels.empty() ? MatchedCollectives() : Matcher(trace, kernels).match();
}

std::vector<CollectiveRow> list_collectives(const timeline::Trace& trace,
                                            const Selection& selection,
                                            const MatchedCollectives& collectives) {
  std::vector<CollectiveRow> rows;
  FlatMap<std::shared_ptr<const std::string>> names;
  for (const Collective& collective : collectives.list) {
    if (!selection.has_time(collective.start)) continue;
    std::shared_ptr<const std::string>& name = names[{collective.name, 0}];
    if (name == nullptr) name = std::make_shared<std::string>(trace.names.text(collective.name));
    rows.push_back({.name = name,
                    .start = collective.start,
                    .transfer_ns = collective.transfer_ns,
                    .bytes = collective.bytes,
                    .rank_count = collective.rank_count});
    if (collective.rank_count < 2) continue;
    rows.back().skew_ns = collective.skew_ns();
    rows.back().last_rank = collectives.participants[collective.last].rank;
  }
  return rows;
}

}  // namespace weave::analysis
