// Matches the collective kernels of different ranks, so that each collective has its last rank.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "timeline/trace.h"

namespace weave::analysis {

class CollectiveKernels;
class Selection;

// One process on one GPU that takes part in collectives.
struct Participant {
  timeline::TaskId pid = 0;
  uint32_t device = 0;  // An index into Trace::devices.
  // It is its input's rank. If an input has several participants, they are numbered in order.
  uint32_t rank = 0;
  uint64_t waited_ns = 0;  // The time from its own start of each collective to the last rank's.
};

// One collective, over all the ranks that were recorded.
struct Collective {
  uint32_t name = 0;  // An id in Trace::names.
  uint32_t rank_count = 0;
  uint32_t last = 0;  // The last to arrive, as an index into the participants.
  uint64_t start = 0, last_start = 0;
  uint64_t first_end = UINT64_MAX, end = 0;
  // No rank's kernel can end before the data has moved, so the shortest shows how long that took.
  uint64_t transfer_ns = UINT64_MAX;
  uint64_t bytes = 0;

  uint64_t skew_ns() const { return last_start - start; }
};

struct MatchedCollectives {
  std::vector<Participant> participants;
  std::vector<Collective> list;  // It is in order of start.
  // For each collective kernel in the order of Trace::gpu_slices, an index into `list`.
  std::vector<uint32_t> of_kernel;
};

MatchedCollectives match_collectives(const timeline::Trace& trace,
                                     const CollectiveKernels& kernels);

// A collective as the report lists it. With only one rank, the skew is not known.
struct CollectiveRow {
  std::shared_ptr<const std::string> name;  // A million rows may share one.
  uint64_t start = 0, transfer_ns = 0, bytes = 0;
  uint32_t rank_count = 0;
  std::optional<uint64_t> skew_ns = {};
  std::optional<uint32_t> last_rank = {};
};

std::vector<CollectiveRow> list_collectives(const timeline::Trace& trace,
                                            const Selection& selection,
                                            const MatchedCollectives& collectives);

}  // namespace weave::analysis
