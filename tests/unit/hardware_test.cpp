// Tests the sources for GPUs, on copies of their files in sysfs.
#include <gmock/gmock.h>

#include <filesystem>

#include "base/error.h"
#include "base/file.h"
#include "counters/sources/gpu_metrics.h"
#include "counters/sources/gpus.h"
#include "counters/sources/kfd.h"
#include "unit/scratch.h"

namespace weave::sources {
namespace {

namespace fs = std::filesystem;

GpuMetrics shared_table(const std::string& name) {
  const std::string table = read_file(WEAVE_SHARED "/gpu_metrics/" + name + ".bin").value_or("");
  return parse_gpu_metrics(std::as_bytes(std::span(table)));
}

TEST(GpuMetrics, RealTablesGiveThePublishedValues) {
  if (!fs::exists(WEAVE_SHARED)) GTEST_SKIP() << "../shared/data is absent";
  const auto pick = [](const GpuMetrics& all, std::initializer_list<GpuMetric> ids) {
    std::vector<uint64_t> values;
    for (const GpuMetric id : ids) values.push_back(all[id].value_or(UINT64_MAX));
    return values;
  };
  using testing::ElementsAre;
  EXPECT_THAT(pick(shared_table("mangohud-gpu_metrics"),
                   {kLoad, kPower, kGfxClock, kMemoryClock, kEdgeTemperature}),
              ElementsAre(64, 33'000, 2165, 1000, 36'000));
  EXPECT_THAT(pick(shared_table("mangohud-gpu_metrics_apu"),
                   {kLoad, kGfxPower, kGfxClock, kMemoryClock, kEdgeTemperature}),
              ElementsAre(100, 6161, 1040, 687, 81'750));
  EXPECT_THAT(pick(shared_table("lact-rx7800xt"),
                   {kEdgeTemperature, kJunctionTemperature, kMemoryTemperature}),
              ElementsAre(24'000, 31'000, 48'000));
  for (const char* name : {"lact-rx6900xt", "lact-rx9070", "lact-phoenix", "lact-strixpoint"}) {
    const GpuMetrics metrics = shared_table(name);
    EXPECT_TRUE(metrics[kEdgeTemperature] > 15'000U && metrics[kEdgeTemperature] < 100'000U)
        << name;
    EXPECT_TRUE(metrics[kLoad] && metrics[kLoad] <= 100U) << name;
  }
  EXPECT_THROW(shared_table("mangohud-gpu_metrics_invalid"), Error);
}

// Returns an attribute of gpu_metrics 1.9. The types 0 to 7 are u8, s8, u16 and so on.
std::string attribute(uint64_t id, uint64_t type, std::initializer_list<uint64_t> values) {
  constexpr uint64_t kSomeUnit = uint64_t{3} << 24;
  const uint64_t descriptor = kSomeUnit | type << 20 | id << 10 | values.size();
  std::string bytes(reinterpret_cast<const char*>(&descriptor), sizeof descriptor);
  for (const uint64_t& value : values)
    bytes.append(reinterpret_cast<const char*>(&value), size_t{1} << type / 2);
  return bytes;
}

std::string table_of(const std::vector<std::string>& attributes) {
  std::string table = {0, 0, 1, 9, static_cast<char>(attributes.size()), 0, 0, 0};
  for (const std::string& one : attributes) table += one;
  table.replace(0, 2, {static_cast<char>(table.size()), static_cast<char>(table.size() >> 8)});
  return table;
}

GpuMetrics parse(const std::string& table) {
  return parse_gpu_metrics(std::as_bytes(std::span(table)));
}

TEST(GpuMetrics, TheTableThatDescribesItselfIsWalked) {
  const GpuMetrics metrics = parse(table_of(
      {attribute(0, 2, {61}), attribute(1, 3, {static_cast<uint64_t>(-5)}), attribute(3, 2, {480}),
       attribute(900, 0, {1, 2, 3}), attribute(4, 2, {97}), attribute(5, 2, {0xffff}),
       attribute(7, 6, {uint64_t{5} << 40}), attribute(9, 4, {1000}), attribute(10, 4, {1}),
       attribute(11, 4, {20}), attribute(12, 4, {0xffffffff}), attribute(14, 6, {300}),
       attribute(33, 2, {2100, 2090, 0xffff}), attribute(37, 2, {1300})}));
  GpuMetrics expected;
  expected[kJunctionTemperature] = 61'000;
  expected[kPower] = 480'000;
  expected[kLoad] = 97;
  expected[kEnergy] = uint64_t{5} << 40;
  expected[kThrottleTicks] = 321;
  expected[kGfxClock] = 2100;
  expected[kMemoryClock] = 1300;
  EXPECT_EQ(metrics, expected);
}

TEST(GpuMetrics, ADescriptionThatDoesNotFitItsTableIsRefused) {
  const std::string whole = table_of({attribute(0, 2, {61}), attribute(33, 2, {2100, 2090})});
  for (size_t size = 4; size < whole.size(); ++size) {
    std::string cut = whole.substr(0, size);
    EXPECT_THROW(parse(cut), Error) << size;
    cut[0] = static_cast<char>(size);
    EXPECT_THROW(parse(cut), Error) << size;
  }
  EXPECT_THROW(parse(table_of({attribute(0, 8, {})})), Error);
}

TEST(AmdgpuSysfs, TheHotspotThrottlesOnlyNearItsLimit) {
  const auto throttling = [](char junction, uint64_t reasons) {
    const Scratch root;
    const std::string card = "sys/class/drm/card0/device/";
    std::string table(120, '\0');
    table.replace(0, 4, {120, 0, 1, 3});
    table[6] = junction;
    table[68] = 2;
    table.replace(112, 8, reinterpret_cast<const char*>(&reasons), 8);
    root.write(card + "vendor", "0x1002\n");
    root.write(card + "gpu_metrics", table);
    root.write(card + "hwmon/hwmon0/temp2_crit", "95000\n");
    const auto source = amdgpu_sysfs(root.path());
    source->select(std::vector<CounterRef>{{.id = kThrottling}});
    std::vector<Reading> readings;
    source->read(readings);
    return readings.at(0).value;
  };
  constexpr uint64_t kHotspot = uint64_t{1} << 36, kPowerLimit = 1;
  EXPECT_EQ(throttling(40, kHotspot), 0U);
  EXPECT_EQ(throttling(40, kHotspot | kPowerLimit), 1U);
  EXPECT_EQ(throttling(90, kHotspot), 1U);
}

TEST(AmdgpuSysfs, EachCardHasItsPciAddress) {
  const Scratch root;
  for (const auto& [card, address] :
       {std::pair("card2", "0000:c1:00.0"), {"card10", "0001:05:00.0"}}) {
    const std::string device = fmt::format("sys/devices/{}", address);
    root.write(device + "/vendor", "0x1002\n");
    root.write(device + "/gpu_busy_percent", "7\n");
    const fs::path folder = fs::path(root.path()) / "sys/class/drm" / card;
    fs::create_directories(folder);
    fs::create_directory_symlink("../../../../" + device, folder / "device");
  }
  const std::vector<catalog::GpuIdentity> gpus = amdgpu_sysfs(root.path())->catalog().identities;
  ASSERT_EQ(gpus.size(), 2U);
  EXPECT_EQ(gpus[0].pci_address, "0000:c1:00.0");
  EXPECT_EQ(gpus[1].pci_address, "0001:05:00.0");
}

TEST(AmdgpuSysfs, AllOnesFallsBackToHwmonOrIsAbsent) {
  const Scratch root;
  const std::string card = "sys/class/drm/card1/device/";
  // This is a table of version 1.3, in which only the load is filled in.
  std::string table(120, '\xff');
  table.replace(0, 4, {120, 0, 1, 3});
  table.replace(16, 2, {42, 0});
  root.write(card + "vendor", "0x1002\n");
  root.write(card + "gpu_metrics", table);
  root.write(card + "hwmon/hwmon3/power1_average", "75000000\n");
  root.write(card + "power/runtime_status", "active\n");
  const auto source = amdgpu_sysfs(root.path());
  ASSERT_EQ(source->catalog().counters.size(), 2U);
  source->select(std::vector<CounterRef>{{.id = kLoad}, {.id = kPower}});
  std::vector<Reading> readings;
  source->read(readings);
  root.write(card + "power/runtime_status", "suspended\n");
  source->read(readings);
  ASSERT_EQ(readings.size(), 4U);
  EXPECT_EQ(readings[0].value, 42U);
  EXPECT_EQ(readings[1].value, 75'000U);
  EXPECT_FALSE(readings[2].value);
}

TEST(KfdProfiler, NeedsTheIoctlAnSdkThatKnowsItsNumberAndPermission) {
  const auto why = [](uint32_t minor, bool is_dkms, bool may_monitor, uint32_t sdk) {
    return KfdProfiler{minor, is_dkms, may_monitor, sdk}.why_unusable();
  };
  using testing::HasSubstr;
  EXPECT_THAT(why(17, false, true, 10300), HasSubstr("lacks the profiler ioctl"));
  EXPECT_EQ(why(18, true, true, 10000), "");
  EXPECT_THAT(why(18, true, false, 10000), HasSubstr("CAP_PERFMON"));
  EXPECT_THAT(why(23, false, true, 10100), HasSubstr("rocprofiler-sdk 1.3"));
  EXPECT_EQ(why(23, false, true, 10300), "");
}

}  // namespace
}  // namespace weave::sources
