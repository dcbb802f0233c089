// The rules of advice, and which of them a stretch of host time falls under.
//
// To add a rule:
//  1. Add it to Rule and to kRuleKeys.
//  2. Say which time its remedy would remove: in RuleFinder if a cause, a call or a stack shows it,
//     and otherwise in scenarios.cpp, with its evidence in advice.cpp.
//  3. Give it a sentence and its remedies in report/advice_text.cpp, a row in
//     Documentation/advice.md, and a story in tests/system/test_advice.py.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "analysis/cause.h"
#include "analysis/thread_times.h"
#include "timeline/trace.h"

namespace weave::analysis {

class OwnCode;

enum class Rule : uint8_t {
  kDataLoading,
  kLaunchBound,
  kNeedlessSync,
  kPageableCopy,
  kGil,
  kGc,
  kCompilation,
  kAllocation,
  kBlockingIo,
  kCpuContention,
  kHostCode,
  kExposedCommunication,
  kStraggler,
};

inline constexpr const char* kRuleKeys[] = {
    "data_loading", "launch_bound",          "needless_sync", "pageable_copy", "gil",
    "gc",           "compilation",           "allocation",    "blocking_io",   "cpu_contention",
    "host_code",    "exposed_communication", "straggler"};
static_assert(std::size(kRuleKeys) == static_cast<size_t>(Rule::kStraggler) + 1);

constexpr const char* key_of(Rule rule) { return kRuleKeys[static_cast<size_t>(rule)]; }

class RuleFinder {
 public:
  RuleFinder(const timeline::Trace& trace, OwnCode& own_code);

  // When each thread was in a range, an operator or a module that is named as a loader.
  const ThreadTimes& loader_times() const { return loader_times_; }

  // `call` and `range` are as in an IdleSlice.
  std::optional<Rule> rule_of(Cause cause, timeline::StackId stack, uint32_t call, uint32_t range);

 private:
  // What the frames of a stack say.
  struct Clues {
    bool is_known = false;
    bool loads_data = false, compiles = false, waits_for_child = false;
  };

  Clues clues_of_frame(uint32_t frame_id);
  Clues clues_of_stack(timeline::StackId stack);

  const timeline::Trace& trace_;
  OwnCode& own_code_;
  ThreadTimes loader_times_;
  std::vector<Clues> by_frame_, by_stack_;
};

}  // namespace weave::analysis
