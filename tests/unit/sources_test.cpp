// Tests the sources that read /proc and sysfs, on copies of those files, and the list of sources.
#include <gmock/gmock.h>

#include <filesystem>
#include <map>
#include <set>

#include "base/error.h"
#include "base/file.h"
#include "catalog/counter_pattern.h"
#include "counters/source_list.h"
#include "counters/source_set.h"
#include "counters/sources/host.h"
#include "counters/sources/processes.h"
#include "record/change_filter.h"
#include "unit/scratch.h"

namespace weave::sources {
namespace {

using testing::ElementsAre;
using testing::Optional;
using Values = std::map<std::string, std::map<std::string, std::optional<uint64_t>>>;

// Reads the source once. The result is indexed by the device's name, and then by the counter's.
Values read_values(Source& source) {
  std::vector<Reading> readings;
  source.read(readings);
  Values values;
  for (const Reading& reading : readings)
    values[std::string(reading.instance)][source.catalog().find(reading.of.id)->name] =
        reading.value;
  return values;
}

class ProcFixtures : public testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(folder_)) GTEST_SKIP() << "../shared/data is absent";
  }
  // Returns a root whose /proc is one of the fixtures' folders.
  std::string root_of(const std::string& name) {
    std::filesystem::remove(scratch_.path() + "/proc");
    std::filesystem::create_directory_symlink(folder_ + name, scratch_.path() + "/proc");
    return scratch_.path();
  }
  std::string text_of(const std::string& name) { return read_value(folder_ + name); }

 private:
  std::string folder_ = WEAVE_SHARED "/proc/";
  Scratch scratch_;
};

TEST_F(ProcFixtures, Interfaces) {
  Values values = read_values(*network(root_of("node_exporter")));
  EXPECT_EQ(values.size(), 10);
  EXPECT_EQ(values["eth0"]["rx_bytes"], 68210035552);
  EXPECT_EQ(values["eth0"]["tx_packets"], 43451486);
  EXPECT_EQ(values["ibr10:30"]["tx_compressed"], 0);
  EXPECT_EQ(values["flannel.1"]["tx_dropped"], 64);
  EXPECT_EQ(values["\U0001f4a90"]["rx_multicast"], 72);
  EXPECT_EQ(read_values(*network(root_of("procfs")))["vethf345468"]["tx_bytes"], 438);
  EXPECT_EQ(read_values(*network(root_of("procfs/26231")))["eth0"]["rx_packets"], 5);
}

TEST_F(ProcFixtures, DisksOf14And18And20Fields) {
  Values values = read_values(*disks({}, root_of("node_exporter")));
  EXPECT_EQ(values.size(), 51);
  EXPECT_EQ(values["sda"], (Values::mapped_type{{"reads", 25354637},
                                                {"read_bytes", 1003346126ULL * 512},
                                                {"writes", 28444756},
                                                {"write_bytes", 505697032ULL * 512},
                                                {"in_flight", 0},
                                                {"busy_time", 9653880}}));
  EXPECT_EQ(values["sdb"]["write_bytes"], 1972905ULL * 512);
  EXPECT_EQ(values["sdc"]["busy_time"], 10730);
  EXPECT_EQ(read_values(*disks({}, root_of("procfs")))["sdc"]["reads"], 14202);
}

TEST_F(ProcFixtures, SystemWithoutMemAvailable) {
  for (const auto& [name, total, cached] :
       {std::tuple("procfs", 15666184ULL, 12007640ULL), {"node_exporter", 3742148, 930888}}) {
    auto host = read_values(*system(root_of(name)))[""];
    // The kernel's user time already includes the time of guests, so that is not added.
    EXPECT_EQ(host["cpu_user"], (301854 + 612) * 10'000ULL);
    EXPECT_EQ(host["cpu_kernel"], (111922 + 2 + 3944) * 10'000ULL);
    EXPECT_EQ(host["cpu_iowait"], 3552 * 10'000ULL);
    EXPECT_EQ(host["cpu_busy"], 418334 * 10'000ULL);
    EXPECT_EQ(host["memory_total"], total * 1024);
    EXPECT_EQ(host["memory_cached"], cached * 1024);
    EXPECT_EQ(host.at("memory_used"), std::nullopt);
  }
}

TEST_F(ProcFixtures, Processes) {
  for (const auto& [name, comm, parent, started] :
       {std::tuple("node_exporter/1", "systemd", 0, 29),
        {"node_exporter/10", "khungtaskd", 2, 24},
        {"node_exporter/11", "rcu_preempt", 2, 32},
        {"procfs/26231", "vim", 5392, 82375},
        {"procfs/26232", "ata_sff", 2, 5},
        {"procfs/27079", "pthread_load", 1, 4289574},
        {"procfs/584", "(a b ) ( c d) ", 28378, 10839175}}) {
    EXPECT_THAT(parse_process_stat(text_of(std::string(name) + "/stat")),
                Optional(testing::FieldsAre(comm, testing::_, parent, started)));
  }
  EXPECT_EQ(parse_process_io(text_of("procfs/26231/io")), (ProcessIo{1024, 2048, 750339, 818609}));
}

TEST(Rdma, CountsWordsAsBytesAndFollowsDevices) {
  const Scratch root;
  EXPECT_THROW(rdma(root.path()), Error);
  const std::string port = "sys/class/infiniband/mlx5_0/ports/1/";
  root.write(port + "counters/port_xmit_data", "25\n");
  root.write(port + "counters/port_rcv_errors", "N/A (no PMA)\n");
  root.write(port + "hw_counters/np_cnp_sent", "7\n");
  root.write(port + "hw_counters/lifespan", "10\n");
  EXPECT_EQ(read_values(*rdma(root.path())),
            (Values{{"mlx5_0:1", {{"port_xmit_data", 100}, {"np_cnp_sent", 7}}}}));
}

TEST(Rdma, AFullCounterIsAGapAndALevelIsAGauge) {
  const Scratch root;
  const std::string port = "sys/class/infiniband/bnxt_re0/ports/1/";
  root.write(port + "counters/port_xmit_wait", "4294967295\n");
  root.write(port + "counters/symbol_error", "65535\n");
  root.write(port + "counters/port_rcv_packets", "65535\n");
  root.write(port + "hw_counters/active_qps", "12\n");
  const auto source = rdma(root.path());
  EXPECT_EQ(read_values(*source), (Values{{"bnxt_re0:1",
                                           {{"port_xmit_wait", std::nullopt},
                                            {"symbol_error", std::nullopt},
                                            {"port_rcv_packets", 65535},
                                            {"active_qps", 12}}}}));
  EXPECT_THAT(source->caveat(), testing::HasSubstr("port_xmit_wait@bnxt_re0:1, symbol_error@"));
  for (const Counter& counter : source->catalog().counters)
    EXPECT_EQ(counter.kind == Kind::kGauge, counter.name == "active_qps") << counter.name;

  root.write(port + "counters/symbol_error", "0\n");
  EXPECT_THAT(read_values(*source)["bnxt_re0:1"]["symbol_error"], Optional(0));
}

TEST(Patterns, TakePapisClippedNames) {
  for (const auto& [papi, name] : {std::pair("rx:byte", "rx_bytes"),
                                   {"tx:packet", "tx_packets"},
                                   {"rx:droppe", "rx_dropped"},
                                   {"rx:fif", "rx_fifo"},
                                   {"rx:fram", "rx_frame"},
                                   {"tx:colls", "tx_collisions"},
                                   {"tx:carrie", "tx_carrier"},
                                   {"rx:multicas", "rx_multicast"}}) {
    const catalog::CounterPattern pattern(std::string("net:::eth0:1:") + papi);
    EXPECT_EQ(pattern.name, name);
    EXPECT_EQ(pattern.device, "eth0:1");
  }
  EXPECT_THROW(catalog::CounterPattern("net:::eth0:rx:f"), Error);
}

TEST(SourceList, EveryEntryIsComplete) {
  std::set<std::string> names;
  for (const counters::SourceEntry& entry : counters::all_sources()) {
    EXPECT_TRUE(names.insert(entry.name).second) << entry.name << " is listed twice";
    EXPECT_TRUE(entry.section != nullptr && entry.open != nullptr) << entry.name;
    EXPECT_EQ(entry.pmu == nullptr, entry.open_for_serve == nullptr) << entry.name;
  }
}

TEST(SourceList, EthtoolIsReadOnceASecondUnlessItHasARateOfItsOwn) {
  const auto all = counters::all_sources();
  const auto ethtool =
      std::ranges::find(all, std::string_view("ethtool"), &counters::SourceEntry::name);
  config::Settings settings;
  settings.ethtool.interval = std::chrono::milliseconds(10);
  EXPECT_EQ(ethtool->settings_from(settings).interval, std::chrono::seconds(1));
  settings.ethtool.own_rate = true;
  EXPECT_EQ(ethtool->settings_from(settings).interval, std::chrono::milliseconds(10));
}

TEST(ChangeFilter, MarksResetsGapsAndEnds) {
  const Scratch root;
  root.write("proc/net/dev", "");
  counters::OpenSource open;
  open.source = network(root.path());
  record::ChangeFilter changes(open);
  record::ChangeFilter::Records records;
  uint64_t time = 0;
  for (const std::optional<uint64_t> value :
       {std::optional<uint64_t>(5), {5}, {9}, {2}, {}, {}, {3}, {3}}) {
    const Reading reading = {
        .of = {.device = 1}, .time = ++time, .value = value, .instance = "eth0"};
    changes.take({&reading, 1}, records);
  }
  changes.take({}, records);

  using Seen = std::array<uint64_t, 4>;
  std::vector<Seen> seen;
  seen.reserve(records.size());
  for (const auto& record : records)
    seen.push_back({record.ts, record.since, record.value, record.flags});
  EXPECT_THAT(seen, ElementsAre(Seen{1, 0, 5, WEAVE_SAMPLE_BASELINE}, Seen{3, 2, 9, 0},
                                Seen{4, 3, 2, WEAVE_SAMPLE_BASELINE | WEAVE_SAMPLE_RESET},
                                Seen{5, 4, 2, WEAVE_SAMPLE_FAILED},
                                Seen{7, 4, 3, WEAVE_SAMPLE_BASELINE}, Seen{8, 8, 3, 0}));
}

}  // namespace
}  // namespace weave::sources
