// Tests the recorder's parts that need no perf.
#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <numeric>

#include "adapters/common/unfinished_launches.h"
#include "base/stack_records.h"
#include "emit/recorder_api.h"
#include "record/launching_threads.h"
#include "record/rings.h"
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

void append_entry(emit::Ring& ring) {
  constexpr uint32_t kBytes = 32;
  ring.word(ring.head) = kBytes | WEAVE_STREAM_API << emit::Ring::kStreamShift | emit::Ring::kDone;
  ring.head += kBytes;
}

// While it handles the first entry, the job writes one more and then drops one.
struct SlowReader final : RingReader {
  explicit SlowReader(emit::Ring& shared) : ring(shared) {}

  void begin_ring(uint32_t /*pid*/, uint32_t /*own_pid*/) override {}
  void add_entry(const RingEntry& /*entry*/) override {
    if (seen.empty()) {
      append_entry(ring);
      ++ring.dropped[WEAVE_STREAM_API];
    }
    seen += "entry ";
  }
  void add_loss(weave_stream /*stream*/, uint64_t /*count*/, std::string_view /*cause*/) override {
    seen += "loss";
  }
  void end_ring(bool /*is_last*/) override {}

  emit::Ring& ring;
  std::string seen;
};

TEST(Rings, ALossFollowsTheEntriesThatCameDuringTheDrain) {
  const Fd memory(memfd_create("ring", MFD_ALLOW_SEALING));
  ASSERT_EQ(ftruncate(memory.get(), sizeof(emit::Ring)), 0);
  ASSERT_EQ(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
  void* shared =
      mmap(nullptr, sizeof(emit::Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  SlowReader reader(*static_cast<emit::Ring*>(shared));
  append_entry(reader.ring);
  Rings rings;
  rings.add(1, memory);
  rings.drain(reader);
  EXPECT_EQ(reader.seen, "entry entry loss");
  munmap(shared, sizeof(emit::Ring));
}

TEST(Rings, UnfinishedWorkKeepsTheOlderEntryAndOutlivesItsProcess) {
  const Fd memory(memfd_create("ring", MFD_ALLOW_SEALING));
  ASSERT_EQ(ftruncate(memory.get(), sizeof(emit::Ring)), 0);
  ASSERT_EQ(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK), 0);
  auto* ring = static_cast<emit::Ring*>(
      mmap(nullptr, sizeof(emit::Ring), PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0));
  ring->launches.is_used = 1;
  const adapters::UnfinishedLaunches table(&ring->launches);
  constexpr uint32_t kDoubtful = emit::LaunchSlot::kMayHaveFinished;
  constexpr uint64_t kSameSlot = 1 + emit::LaunchTable::kSlots, kNoSuchPid = INT32_MAX;
  table.add({1, 1}, {.time = now_ns(), .kernel_id = 7, .stack_id = 5, .flags = kDoubtful});
  table.add({kSameSlot, kSameSlot}, {.time = now_ns()});
  table.remove({kSameSlot, kSameSlot});
  table.add({2, 2}, {.time = UINT64_MAX});  // The job may write any time.

  Rings rings;
  rings.add(kNoSuchPid, memory);
  rings.ask_for_exact_unfinished_work();
  EXPECT_FALSE(rings.awaits_exact_unfinished_work());
  table.add({3, 3}, {.time = now_ns() - 1'000'000'000, .flags = kDoubtful});
  rings.ask_for_exact_unfinished_work();
  EXPECT_TRUE(rings.awaits_exact_unfinished_work());

  SlowReader reader(*ring);
  rings.find_abandoned();
  rings.drain(reader);
  const std::vector<perfdata::UnfinishedWork> work = rings.unfinished_work();
  ASSERT_EQ(work.size(), 2U);
  EXPECT_EQ(work[0].correlation, 3U);
  EXPECT_GT(work[0].unfinished_ns, 500'000'000U);
  EXPECT_EQ(std::tuple(work[1].kernel_id, work[1].stack_id, work[1].has_process_ended),
            std::tuple(7U, 5U, 1));
  munmap(ring, sizeof *ring);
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
