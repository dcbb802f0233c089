// Tests the memory map, the report of `mem`, and how `mem record` chooses its events.
#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>

#include "base/error.h"
#include "base/glob.h"
#include "memory/memory_map.h"
#include "memory/memory_report.h"
#include "record/mem_record.h"
#include "unit/scratch.h"
#include "unit/writer.h"

namespace weave {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kMap = R"(00000000-00000fff : Reserved
00001000-00001fff : System RAM
  00001100-000011ff : Kernel code
00002000-00002fff : CXL Window 0
  00002000-000027ff : Soft Reserved
    00002000-000027ff : System RAM (kmem)
  00002800-00002fff : Persistent Memory
00003000-00003fff : PCI Bus 0000:00
  00003000-000030ff : 0000:03:00.0
    00003000-000030ff : nvidia
  00003100-000031ff : 0000:03:00.0
  00003200-000032ff : 0000:04:00.0
    00003200-000032ff : nvme
  00003300-000033ff : 10000:05:00.0
ffffffffffff0000-ffffffffffffffff : Top
)";

TEST(MemoryMap, TheFirstTypeThatAppliesWins) {
  const memory::MemoryMap map(memory::parse_iomem(kMap, "map"), {"10000:05:00.0"});
  const std::pair<uint64_t, const char*> cases[] = {{0, "N/A"},
                                                    {1, "Reserved"},
                                                    {0x1000, "System RAM"},
                                                    {0x1100, "System RAM"},
                                                    {0x1fff, "System RAM"},
                                                    {0x2000, "CXL Memory"},
                                                    {0x2800, "Persistent Memory"},
                                                    {0x3100, "GPU Memory"},
                                                    {0x3200, "PCI Device"},
                                                    {0x3300, "GPU Memory"},
                                                    {0x3400, "PCI Bus 0000:00"},
                                                    {0x4000, "N/A"},
                                                    {UINT64_MAX, "Top"}};
  for (const auto& [address, type] : cases) EXPECT_EQ(map.type_of(address), type) << address;
}

TEST(MemoryMap, AWrongLineIsNamed) {
  for (const char* line :
       {"1000-1fff System RAM", "2000-1000 : Backwards", "RAM", "10000000000000000-1 : x"}) {
    EXPECT_THAT([&] { memory::parse_iomem(std::string("0-fff : Reserved\r\n\r\n") + line, "map"); },
                testing::ThrowsMessage<Error>(HasSubstr("map, line 3")));
  }
}

memory::MemoryReport report_on(const test::Writer& writer, memory::MemoryOptions options = {}) {
  const test::MemoryFile map(kMap);
  options.iomem = map.path();
  return memory::make_memory_report(test::MemoryFile(writer.as_file()).path(), options);
}

TEST(Mem, EventsStayApartWithTheirOwnLatencies) {
  test::Writer writer;
  writer.add_event("cpu/mem-loads,ldlat=30/P", PERF_SAMPLE_WEIGHT_STRUCT);
  writer.add_event("cpu/mem-stores/P", PERF_SAMPLE_CALLCHAIN);
  for (uint64_t i = 1; i <= 2000; ++i) {
    writer.add_sample({.weight = i % 100 + 1, .phys_addr = i % 4 == 0 ? 0x1100U : 0x1000U});
    if (i <= 100) writer.add_sample({.weight = 400 + i, .phys_addr = 0x2000});
    if (i <= 7) writer.add_sample({.event = 1, .phys_addr = 0x5000});
  }
  const memory::MemoryReport report = report_on(writer);
  const auto figures = [](const memory::MemoryRow& row) {
    return std::tuple(row.type, row.count, row.latency.mean(), row.latency.percentile(50),
                      row.latency.percentile(99));
  };
  EXPECT_EQ(figures(report.events.at(0).types.at(0)), std::tuple("System RAM", 2000, 51, 50, 99));
  EXPECT_EQ(figures(report.events.at(0).types.at(1)), std::tuple("CXL Memory", 100, 451, 450, 499));
  EXPECT_EQ(report.events.at(1).types.at(0).type, "N/A");
  EXPECT_THAT(report.warnings, ElementsAre(HasSubstr("7 samples have an address outside"),
                                           HasSubstr("mixes load-latency")));
}

TEST(Mem, IntervalsShowPagesMovingBetweenTiers) {
  test::Writer writer;
  writer.add_event("loads", PERF_SAMPLE_TIME);
  for (uint64_t ms = 400; ms-- > 0;)
    writer.add_sample({.time = (5000 + ms) * 1'000'000, .phys_addr = ms < 250 ? 0x2000U : 0x1000U});
  memory::MemoryOptions options;
  options.interval = parse_interval("0.1s");
  for (const char* window : {"5.1,5.2995", "+0.1,+0.2995"}) {
    options.window = TimeWindow(window);
    std::vector<std::string> rows;
    const memory::MemoryReport report = report_on(writer, options);
    for (const auto& row : report.events.at(0).breakdown)
      rows.push_back(fmt::format("{} {} {}", row.interval_start, row.type, row.count));
    EXPECT_THAT(rows, ElementsAre("5100000000 CXL Memory 100", "5200000000 CXL Memory 50",
                                  "5200000000 System RAM 50"));
  }
  options.window = TimeWindow("50%-100%");
  EXPECT_EQ(report_on(writer, options).events.at(0).samples, 200);
}

TEST(MemRecord, FindsPerfsOptionsButNotTheCommands) {
  EXPECT_EQ(record::scan_record_arguments({"-m", "64", "-qo", "a", "cc", "-o", "b"}).output, "a");
  EXPECT_EQ(record::scan_record_arguments({"--call-graph", "dwarf", "--output=a"}).output, "a");
  EXPECT_FALSE(record::scan_record_arguments({"-z1", "--", "sh", "-c", "x"}).has_rate);
  EXPECT_TRUE(record::scan_record_arguments({"-ecycles", "--count", "9"}).has_events);
}

// Returns the events that are chosen where sysfs has only `files`. A trial works if its arguments
// fit the glob `working`, and otherwise ends as `failure`.
record::MemoryEvents chosen(const std::vector<std::string>& files, const std::string& working,
                            record::Trial failure = record::Trial::kRefused,
                            bool has_rate = false) {
  const Scratch pmus;
  for (const std::string& file : files) pmus.write(file, "3\n");
  return record::choose_memory_events(pmus.path(), has_rate, [&](const auto& arguments) {
    return matches_glob(working, join(arguments, " ")) ? record::Trial::kWorks : failure;
  });
}

TEST(MemRecord, ChoosesTheBestEventsThatWork) {
  EXPECT_THAT(chosen({"cpu/caps/max_precise"}, "*").arguments,
              ElementsAre("-e", "mem_inst_retired.all_loads:pp,mem_inst_retired.all_stores:pp"));
  EXPECT_THAT(chosen({"cpu/caps/max_precise"}, "*mem_uops*").arguments,
              ElementsAre("-e", "mem_uops_retired.all_loads:pp,mem_uops_retired.all_stores:pp"));
  EXPECT_THAT(chosen({"cpu/caps/max_precise"}, "*event=*").arguments,
              ElementsAre("-e", HasSubstr("cpu/event=0xd0,umask=0x81"), "-c", "1000003"));
  EXPECT_THAT(chosen({"ibs_op/type"}, "*-a").arguments, ElementsAre("-e", "ibs_op//", "-W", "-a"));
  EXPECT_THAT(chosen({"ibs_op/type"}, "").arguments, ElementsAre("-e", "minor-faults", "-c", "1"));
  EXPECT_THAT(chosen({"msr/type"}, "*").arguments, ElementsAre("-e", "minor-faults", "-c", "1"));
}

TEST(MemRecord, SpeGetsAPeriodUnlessTheUserGivesOne) {
  const auto spe = HasSubstr("arm_spe_0/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1");
  EXPECT_THAT(chosen({"arm_spe_0/type"}, "*").arguments, ElementsAre("-e", spe, "-c", "262144"));
  EXPECT_THAT(chosen({"arm_spe_0/type"}, "*-c*", record::Trial::kRefused, true).arguments,
              ElementsAre("-e", spe));
}

TEST(MemRecord, SaysWhatIsLeftOutAndWhy) {
  EXPECT_THAT(
      chosen({"cpu_core/caps/max_precise", "cpu_atom/type"}, "*core_stores/pp -c*").description,
      HasSubstr("The E-cores cannot be sampled here"));
  EXPECT_THAT(chosen({"arm_spe_0/type"}, "", record::Trial::kNoAddresses).description,
              HasSubstr("minor-faults, as SPE gives no physical addresses"));
  EXPECT_THAT(chosen({"arm_spe_0/type"}, "").description, HasSubstr("perf cannot open SPE"));
  EXPECT_THAT(chosen({"armv8_pmuv3_0/type"}, "*").description, HasSubstr("modprobe arm_spe_pmu"));
}

}  // namespace
}  // namespace weave
