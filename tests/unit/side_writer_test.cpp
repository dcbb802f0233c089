// Version 1 of the side file is released, so these tests spell out the bytes of each chunk.
#include "perfdata/side_writer.h"

#include <gtest/gtest.h>

#include <string>

namespace weave::perfdata {
namespace {

using namespace std::string_literals;

// The type and the size must each be less than 256.
std::string chunk(char type, const std::string& data) {
  return type + "\0\0\0"s + static_cast<char>(data.size()) + "\0\0\0"s + data;
}

TEST(SideChunks, SeparatesTextsWithNulBytes) {
  SideChunks chunks;
  chunks.add_memory_map({.iomem = "map", .gpus = {"0000:01:00.0"}});
  chunks.add_host({.name = "host", .kernel_release = "", .arch = "arch"});
  chunks.add_tracepoint_format("sched", "format");
  chunks.add_record_format("weave", "format");
  chunks.add_absence({.stream = "rdma", .cause = "why"});
  chunks.add_kernel_symbols("");
  chunks.add_perf_map(42, "text");
  chunks.add_binary("ab", "E\0F"s);
  EXPECT_EQ(chunks.bytes(), chunk(2, "map") + chunk(3, "0000:01:00.0") + chunk(4, "host\0\0arch"s) +
                                chunk(5, "sched\0format"s) + chunk(6, "weave\0format"s) +
                                chunk(8, "rdma\0why"s) + chunk(11, "") + chunk(12, "42\0text"s) +
                                chunk(13, "ab\0E\0F"s));
}

TEST(SideChunks, WritesNumbersInLittleEndianOrder) {
  const auto u32 = [](char value) { return value + std::string(3, '\0'); };
  const auto u64 = [](char value) { return value + std::string(7, '\0'); };
  const OutsideWakeup wakeup = {.time = 5, .tid = 6, .reserved = 0, .stack = {7}};
  SideChunks chunks;
  chunks.add_clocks({.boottime = 1, .monotonic = 2, .realtime = 3});
  chunks.add_rank(4);
  chunks.add_wakeups({&wakeup, 1});
  EXPECT_EQ(chunks.bytes(),
            chunk(9, u64(1) + u64(2) + u64(3)) + chunk(10, u32(4)) +
                chunk(14, u64(5) + u32(6) + u32(0) + u64(7) + std::string(11 * 8, '\0')));
}

TEST(SideChunks, LeavesOutAProcessWithNoRecords) {
  SideChunks chunks;
  chunks.begin_records(/*pid=*/1);
  chunks.end_records();
  chunks.begin_records(/*pid=*/2);
  chunks.add_record(/*format_id=*/3, /*tid=*/4, "raw data");
  chunks.end_records();
  EXPECT_EQ(chunks.bytes(), chunk(7, "\2\0\0\0"s + "\x10\0\3\0\4\0\0\0"s + "raw data"));
}

}  // namespace
}  // namespace weave::perfdata
