// Replays the job's dependency graph with some durations scaled, to predict how long it would take.
//
// The graph's nodes are operations, launches, waits and wake-ups. Its edges are:
//
//   thread order   a thread's time passes from one of its nodes to the next
//   launches       an operation follows the call that launched it
//   queue order    an operation follows the one before it, and those that its queue waits for
//   waits          a call that waits ends after the work that it waits for
//   wake-ups       a thread goes on after the one that woke it has got that far
//   collectives    all ranks end after the last of them has started
//
// Every edge points forward in the recording's time. So one pass in that order meets each node
// after all those that it depends on, and the graph never has to be stored.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "analysis/critical_path.h"
#include "analysis/scenarios.h"

namespace weave::analysis {

class ThreadTies;
struct MatchedCollectives;

struct Prediction {
  int64_t gain_ns = 0;       // By how much the run would be shorter.
  int64_t lead_gain_ns = 0;  // By how much its first work would start earlier.
  uint64_t removed_ns = 0;   // The most time that the change takes from any one thread.
};

struct Replay {
  uint64_t now_ns = 0;                  // The selected time from the first GPU work to the last.
  std::vector<Prediction> predictions;  // One for each scenario.
  CriticalPath critical_path;
  // The kinds of edge that the recording lacks, as clauses. With any, a prediction is a bound.
  std::vector<std::string> missing_edges;
  bool lacks_wakers = false;  // The job waited for threads that the recording does not name.
};

Replay replay(Analyses& analyses, const ThreadTies& ties, RuleFinder& rules,
              std::span<const Scenario> scenarios);

}  // namespace weave::analysis
