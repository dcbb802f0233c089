// Tests the index from correlation ids to API calls.
#include "timeline/launch_index.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <vector>

namespace weave::timeline {
namespace {

// Two processes use the same ids. Each has two threads, which take its ids in turns of any length.
std::vector<ThreadSlice> calls_with_ids(const std::vector<uint64_t>& ids) {
  std::mt19937 random(1);
  std::vector<ThreadSlice> calls;
  for (const TaskId pid : {10, 20}) {
    for (const uint64_t id : ids) {
      const uint64_t start = 10 * calls.size();
      const TaskId tid = pid + (random() % 4 == 0 ? 1 : 0);
      calls.push_back(
          {.start = start, .end = start + 5, .correlation = id, .pid = pid, .tid = tid});
    }
  }
  std::sort(calls.begin(), calls.end());
  return calls;
}

TEST(LaunchIndex, FindsEachCallWhateverTheOrderAndSpacingOfIds) {
  for (const uint64_t step : {2, 6, 1000}) {
    for (const bool is_shuffled : {false, true}) {
      std::vector<uint64_t> ids(500);
      for (size_t i = 0; i < ids.size(); ++i) ids[i] = i * step;
      if (is_shuffled) std::shuffle(ids.begin(), ids.end(), std::mt19937(1));
      const std::vector<ThreadSlice> calls = calls_with_ids(ids);
      LaunchIndex index;
      index.build(calls);
      for (const ThreadSlice& call : calls) {
        EXPECT_EQ(index.find(calls, {.correlation = call.correlation, .pid = call.pid}),
                  call.correlation != 0 ? &call : nullptr);
        EXPECT_EQ(index.find(calls, {.correlation = call.correlation + 1, .pid = call.pid}),
                  nullptr);
        EXPECT_EQ(index.find(calls, {.correlation = call.correlation, .pid = 30}), nullptr);
      }
    }
  }
}

}  // namespace
}  // namespace weave::timeline
