// Tests the recorder's parts that need no perf.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <numeric>

#include "base/stack_records.h"
#include "record/launching_threads.h"
#include "record/size_limit.h"
#include "scratch.h"

namespace weave::record {
namespace {

TEST(LaunchingThreads, CallsMayArriveOutOfOrder) {
  LaunchingThreads threads;
  threads.add(10, 100);
  threads.add(12, 100);
  threads.add(11, 200);
  threads.add(13, 300);
  EXPECT_EQ(threads.find(9), 0U);
  EXPECT_EQ(threads.find(10), 100U);
  EXPECT_EQ(threads.find(11), 200U);
  EXPECT_EQ(threads.find(12), 100U);
  EXPECT_EQ(threads.find(13), 300U);
}

TEST(StackRecords, ChunksMayArriveInAnyOrderAndTwice) {
  CallStack stack = {.frames = std::vector<uint64_t>(2 * WEAVE_STACK_CHUNK + 1), .truncated = true};
  std::iota(stack.frames.begin(), stack.frames.end(), 0xffff'ffff'8100'0000);
  std::vector<weave_stack_record> chunks;
  define_stack(7, stack, [&](const weave_stack_record& chunk) { chunks.push_back(chunk); });
  ASSERT_EQ(chunks.size(), 3U);

  StackAssembler assembler;
  const auto add = [&](const weave_stack_record& chunk) {
    return assembler.add_chunk(chunk.offset, chunk.total, chunk.flags, chunk.frames);
  };
  EXPECT_FALSE(add(chunks[2]));
  EXPECT_FALSE(add(chunks[0]));
  EXPECT_FALSE(add(chunks[2]));
  EXPECT_TRUE(add(chunks[1]));
  EXPECT_EQ(assembler.stack(), stack);
}

TEST(SizeLimit, LeavesRoomForTheNamesAndThenStaysReached) {
  const Scratch scratch;
  const Fd file(open(scratch.write("perf.data", "").c_str(), O_RDONLY | O_CLOEXEC));
  SizeLimit limit(file, 1000);
  EXPECT_TRUE(limit.take(900));
  EXPECT_EQ(limit.reached(), "");
  EXPECT_FALSE(limit.take(1));
  limit.update(0);
  EXPECT_FALSE(limit.take(1));
  EXPECT_EQ(limit.reached(), "--max-size");
  EXPECT_TRUE(limit.allows_final_size(1000));
  EXPECT_FALSE(limit.allows_final_size(1001));
}

}  // namespace
}  // namespace weave::record
