// Tests the uncore's table of events against perf's own tables, and on made-up copies of sysfs.
#include "counters/sources/uncore.h"

#include <gmock/gmock.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "base/error.h"
#include "base/glob.h"
#include "base/strings.h"
#include "counters/sources/pmu_event.h"
#include "counters/sources/uncore_table.h"
#include "record/mem_record.h"
#include "unit/scratch.h"

namespace weave::sources {
namespace {

namespace fs = std::filesystem;

TEST(Uncore, AnUnknownModelIsUnsupported) {
  const Scratch root;
  root.write("proc/cpuinfo", "vendor_id : AuthenticAMD\ncpu family : 27\nmodel : 1\n");
  for (const char* file : {"format/event", "format/umask"})
    root.write(std::string("sys/bus/event_source/devices/amd_l3/") + file, "config:0-7");
  EXPECT_THAT([&] { uncore({}, root.path()); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("unsupported CPU")));
}

TEST(Uncore, IntelsCountersAreFoundByTheKernelsNames) {
  const Scratch root;
  root.write("proc/cpuinfo", "vendor_id : GenuineIntel\ncpu family : 6\nmodel : 106\n");
  root.write("sys/devices/system/cpu/online", "0-1");
  root.write("sys/devices/system/cpu/cpu1/topology/physical_package_id", "1");
  const std::string pmu = "sys/bus/event_source/devices/uncore_imc_0/";
  for (const auto& [file, text] : {std::pair("cpumask", "0,1"),
                                   {"format/event", "config:0-7"},
                                   {"format/umask", "config:8-15"},
                                   {"events/cas_count_read", "event=0x04,umask=0x0f"},
                                   {"events/cas_count_write", "event=0x04,umask=0x30"}}) {
    root.write(pmu + file, text);
  }
  const auto source = uncore({}, root.path());
  EXPECT_EQ(source->catalog().devices, (std::vector<std::string>{"socket0", "socket1"}));
  EXPECT_EQ(source->catalog().counters.size(), 3U);
  EXPECT_EQ(PmuEvent(Pmu::matching("uncore_imc_0", root.path())[0], "cas_count_write").config[0],
            0x3004U);
}

TEST(Uncore, MultiplexedCountsNeverRunBackwards) {
  Extrapolator counts;  // It takes the count, the time enabled and the time running.
  EXPECT_EQ(counts.add(1000, 100, 10), 10'000);
  EXPECT_EQ(counts.add(1000, 150, 10), 15'000);
  EXPECT_EQ(counts.add(1010, 200, 110), 15'000);
  EXPECT_EQ(counts.add(9010, 300, 210), 18'010);
  EXPECT_FALSE(counts.add(9010, 2'000'000'000, 210));
}

// The terms of an event that are not 0, with their values.
using Encoding = std::map<std::string, uint64_t>;

using Events = std::vector<nlohmann::json>;

constexpr const char* kNoTables = "the system's libperf came without perf's event tables";

// Returns the events in those of a CPU's files whose names match one of the globs.
Events read_perfs_tables(const std::string& cpu, std::string_view globs) {
  Events events;
  for (const auto& file : fs::directory_iterator(WEAVE_PERF_EVENTS "/" + cpu)) {
    if (!is_listed(globs, file.path().filename().string())) continue;
    for (auto& event : nlohmann::json::parse(std::ifstream(file.path())))
      events.push_back(std::move(event));
  }
  return events;
}

// Returns the encodings of the events whose names match one of the globs.
std::set<Encoding> encodings_of(const Events& events, std::string_view globs) {
  std::set<Encoding> found;
  for (const auto& event : events) {
    if (!is_listed(globs, event.value("EventName", ""))) continue;
    Encoding encoding;
    for (const auto& [theirs, ours] : {std::pair("EventCode", "event"),
                                       {"UMask", "umask"},
                                       {"RdWrMask", "rdwrmask"},
                                       {"EnAllCores", "enallcores"},
                                       {"EnAllSlices", "enallslices"},
                                       {"SliceId", "sliceid"},
                                       {"ThreadMask", "threadmask"},
                                       {"PortMask", "ch_mask"},
                                       {"FCMask", "fc_mask"}}) {
      if (const uint64_t value = std::stoull(event.value(theirs, "0"), nullptr, 0))
        encoding[ours] = value;
    }
    found.insert(encoding);
  }
  return found;
}

// Intel's tables have an event for each PCIe port. This joins them into one.
Encoding on_all_ports(const std::set<Encoding>& ports) {
  Encoding all;
  for (const Encoding& port : ports) {
    for (const auto& [term, value] : port) all[term] |= value;
  }
  all["umask"] &= 0xff;  // Granite Rapids' table repeats the two masks in the higher bits.
  return all;
}

std::set<Encoding> in_our_table(const UncoreRecipe& recipe) {
  std::set<Encoding> found;
  for (const UncorePart& part : recipe) {
    Encoding encoding;
    for (const std::string& term : split(part.terms, ",")) {
      const std::vector<std::string> sides = split(term, "=");
      if (const uint64_t value = std::stoull(sides[1], nullptr, 0)) encoding[sides[0]] = value;
    }
    found.insert(encoding);
  }
  return found;
}

TEST(Uncore, ZenEncodingsAreThoseOfPerfsTables) {
  if (!fs::exists(WEAVE_PERF_EVENTS "/amdzen5")) GTEST_SKIP() << kNoTables;
  // For each PMU and counter of ours, these globs match perf's names for the same events.
  const std::map<std::string, std::string> names = {
      {"amd_l3 l3_accesses",
       "l3_lookup_state.all_l3_req_typs l3_lookup_state.all_coherent_accesses_to_l3"},
      {"amd_l3 l3_misses", "l3_misses l3_lookup_state.l3_miss"},
      {"amd_l3 l3_latency_cycles", "xi_sys_fill_latency"},
      {"amd_l3 l3_latency_ns", "l3_xi_sampled_latency.all"},
      {"amd_l3 l3_latency_requests", "xi_ccx_sdp_req1* l3_xi_sampled_latency_requests.all"},
      {"amd_df dram_bytes", "dram_channel_data_controller_*"},
      {"amd_df dram_read_bytes",
       "*_processor_read_data_beats_cs* local_or_remote_socket_read_data_beats_dram_*"},
      {"amd_df dram_write_bytes",
       "*_processor_write_data_beats_cs* local_or_remote_socket_write_data_beats_dram_*"},
      {"amd_df xgmi_out_bytes",
       "remote_outbound_data_controller_* local_socket_outbound_data_beats_link*"},
      {"amd_df xgmi_in_bytes", "local_socket_inbound_data_beats_link*"},
      {"amd_df pcie_read_bytes",
       "*_socket_upstream_read_beats_iom* local_or_remote_socket_upstream_read_data_beats_io_*"},
      {"amd_df pcie_write_bytes",
       "*_socket_upstream_write_beats_iom* local_or_remote_socket_upstream_write_data_beats_io_*"},
      {"amd_umc_* dram_read_bytes", "umc_cas_cmd.rd"},
      {"amd_umc_* dram_write_bytes", "umc_cas_cmd.wr"}};
  size_t checked = 0;
  for (const auto& [zen, family, model] : {std::tuple(2, 0x17U, 0x31U),
                                           {3, 0x19, 0x01},
                                           {3, 0x19, 0x30},
                                           {4, 0x19, 0x11},
                                           {5, 0x1a, 0x02}}) {
    const Events events = read_perfs_tables(fmt::format("amdzen{}", zen), "*");
    // perf has Zen 5's Data Fabric events from Linux 6.14.
    const bool has_fabric =
        fs::exists(fmt::format(WEAVE_PERF_EVENTS "/amdzen{}/data-fabric.json", zen));
    for (const UncoreCounter& counter : uncore_counters()) {
      for (const auto& recipe : uncore_recipes({"AuthenticAMD", family, model}, counter.name)) {
        if (recipe[0].pmu == "power" || (recipe[0].pmu == "amd_df" && !has_fabric)) continue;
        EXPECT_EQ(in_our_table(recipe),
                  encodings_of(events, names.at(recipe[0].pmu + " " + counter.name)))
            << "Zen " << zen << " " << counter.name;
        ++checked;
      }
    }
  }
  EXPECT_GE(checked, 34U);
}

TEST(Uncore, XeonEncodingsAreThoseOfPerfsTables) {
  if (!fs::exists(WEAVE_PERF_EVENTS "/graniterapids")) GTEST_SKIP() << kNoTables;
  const std::map<std::string, std::string> names = {
      {"dram_read_bytes", "UNC_M_CAS_COUNT.RD UNC_M_CAS_COUNT_SCH?.RD"},
      {"dram_write_bytes", "UNC_M_CAS_COUNT.WR UNC_M_CAS_COUNT_SCH?.WR"},
      {"upi_out_bytes", "UNC_UPI_TxL_FLITS.ALL_DATA"},
      {"upi_in_bytes", "UNC_UPI_RxL_FLITS.ALL_DATA"},
      {"pcie_read_bytes", "UNC_IIO_DATA_REQ_OF_CPU.MEM_READ.PART?"},
      {"pcie_write_bytes", "UNC_IIO_DATA_REQ_OF_CPU.MEM_WRITE.PART?"}};
  size_t checked = 0;
  for (const auto& [folder, model] : {std::pair("icelakex", 0x6aU),
                                      {"sapphirerapids", 0x8f},
                                      {"emeraldrapids", 0xcf},
                                      {"graniterapids", 0xad},
                                      {"sierraforest", 0xaf}}) {
    const Events events = read_perfs_tables(folder, "uncore-memory.json uncore-i*.json");
    for (const auto& [counter, globs] : names) {
      std::set<Encoding> theirs = encodings_of(events, globs);
      if (counter.starts_with("pcie")) theirs = {on_all_ports(theirs)};
      for (const auto& recipe : uncore_recipes({"GenuineIntel", 6, model}, counter)) {
        if (recipe[0].terms.find('=') == std::string::npos) continue;  // The kernel encodes it.
        EXPECT_EQ(in_our_table(recipe), theirs) << folder << " " << counter;
        ++checked;
      }
    }
  }
  EXPECT_EQ(checked, 36U);
}

TEST(Uncore, GraceSelectsAllRootPorts) {
  const Scratch root;
  const std::string pmu = "sys/bus/event_source/devices/nvidia_pcie_pmu_0/";
  root.write(pmu + "format/event", "config:0-32");
  root.write(pmu + "format/root_port", "config1:0-9");
  root.write(pmu + "events/wr_bytes_loc", "event=0x2");
  root.write(pmu + "events/wr_bytes_rem", "event=0x3");
  root.write("sys/devices/soc0/soc_id", "jep106:036b:0241\n");
  const auto recipes = uncore_recipes(CpuModel::find(root.path()), "pcie_write_bytes");
  std::vector<std::array<uint64_t, 3>> configs;
  for (const EncodedPart& part : encode_recipe(recipes.at(0), root.path()))
    configs.push_back(part.event.config);
  EXPECT_EQ(configs, (decltype(configs){{2, 0x3ff, 0}, {3, 0x3ff, 0}}));
}

// This is not of the uncore, but it shares the reading of perf's tables.
TEST(MemRecord, HybridEncodingsAreThoseOfPerfsTables) {
  if (!fs::exists(WEAVE_PERF_EVENTS "/lunarlake")) GTEST_SKIP() << kNoTables;
  const Scratch pmus;
  pmus.write("cpu_core/caps/max_precise", "3");
  pmus.write("cpu_atom/type", "10");
  const std::string ours = record::choose_memory_events(pmus.path(), true, [](const auto&) {
                             return record::Trial::kWorks;
                           }).arguments.at(1);
  for (const char* folder : {"alderlake", "meteorlake", "lunarlake"}) {
    size_t checked = 0;
    for (const auto& event : read_perfs_tables(folder, "cache.json")) {
      const std::string name = event.at("EventName");
      if (!is_listed("MEM_*_RETIRED.ALL_LOADS MEM_*_RETIRED.ALL_STORES", name)) continue;
      const auto text = [&](const char* key) { return event.at(key).get<std::string>(); };
      EXPECT_THAT(ours,
                  testing::HasSubstr(fmt::format("{0}/event={1},umask={2},name={0}_{3}/pp",
                                                 text("Unit"), text("EventCode"), text("UMask"),
                                                 name.ends_with("LOADS") ? "loads" : "stores")));
      ++checked;
    }
    EXPECT_EQ(checked, 4U) << folder;
  }
}

}  // namespace
}  // namespace weave::sources
