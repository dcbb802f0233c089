#include "counters/sources/uncore_table.h"

#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"

namespace weave::sources {
namespace {

constexpr UncoreCounter kCounters[] = {
    {"l3_accesses", "", "Look-ups in the L3 cache"},
    {"l3_misses", "", "Look-ups that missed"},
    {"l3_latency_requests", "", "Misses whose latency was measured"},
    {"l3_latency_cycles", "cycles", "Their summed latency, on Zen 2 and 3"},
    {"l3_latency_ns", "ns", "Their summed latency, from Zen 4"},
    {"dram_bytes", "bytes", "Read from and written to DRAM"},
    {"dram_read_bytes", "bytes", "Read from DRAM"},
    {"dram_write_bytes", "bytes", "Written to DRAM"},
    {"xgmi_out_bytes", "bytes", "Sent to the other socket"},
    {"xgmi_in_bytes", "bytes", "Received from the other socket"},
    {"pcie_read_bytes", "bytes", "Read by devices' DMA"},
    {"pcie_write_bytes", "bytes", "Written by devices' DMA"},
    {"package_energy", "J", "Energy of the whole socket"},
    {"dram_energy", "J", "Energy of its DRAM"},
};

// A CPU belongs to several of these classes. The events of the L3 depend on the generation of its
// cores. Those of the Data Fabric and the memory controllers are known only for each EPYC.
enum CpuClass : unsigned {
  kZen2 = 1,
  kZen3 = 2,
  kZen4 = 4,
  kZen5 = 8,
  kRome = 16,
  kMilan = 32,
  kGenoa = 64,
  kTurin = 128,
  kIntel = 256,
  kAny = 512,
};

struct ModelRange {
  const char* vendor;
  unsigned family, first_model, last_model;
  unsigned classes;
};

constexpr const char* kAmd = "AuthenticAMD";
constexpr const char* kGenuineIntel = "GenuineIntel";
constexpr ModelRange kModelRanges[] = {
    {kAmd, 0x17, 0x30, 0x3f, kZen2 | kRome},
    {kAmd, 0x17, 0x40, 0xaf, kZen2},
    {kAmd, 0x19, 0x00, 0x0f, kZen3 | kMilan},
    {kAmd, 0x19, 0x10, 0x1f, kZen4 | kGenoa},
    {kAmd, 0x19, 0x20, 0x5f, kZen3},
    {kAmd, 0x19, 0x60, 0x9f, kZen4},
    {kAmd, 0x19, 0xa0, 0xaf, kZen4 | kGenoa},
    {kAmd, 0x1a, 0x00, 0x1f, kZen5 | kTurin},
    {kAmd, 0x1a, 0x20, 0x2f, kZen5},
    {kAmd, 0x1a, 0x40, 0x4f, kZen5},
    {kAmd, 0x1a, 0x60, 0x7f, kZen5},
    // One row serves all of Intel's models, because the kernel names their events in sysfs.
    {kGenuineIntel, 6, 0, 0xff, kIntel},
};

// A row adds to a counter's recipe on the CPUs that are in any of its classes. Adjacent rows for
// one counter and one PMU form one recipe, and an earlier recipe is preferred.
struct EventRow {
  unsigned classes;
  const char *counter, *pmu, *terms;
  double factor;
  // The Data Fabric has a separate event for each channel or link, kChannelStride apart. If
  // `channels` is not 0, the row stands for that many events, each with an `event=` before `terms`.
  unsigned first_event = 0, channels = 0;
};
constexpr unsigned kChannelStride = 0x40;

#define ALL_SLICES ",enallcores=1,enallslices=1,sliceid=3,threadmask=3"
// clang-format off
constexpr EventRow kEventRows[] = {
    {kZen2 | kZen3 | kZen4 | kZen5, "l3_accesses", "amd_l3", "event=0x04,umask=0xff", 1},
    {kZen2 | kZen3 | kZen4 | kZen5, "l3_misses", "amd_l3", "event=0x04,umask=0x01", 1},
    {kZen2 | kZen3, "l3_latency_cycles", "amd_l3", "event=0x90,umask=0x00", 16},
    {kZen2, "l3_latency_requests", "amd_l3", "event=0x9a,umask=0x3f", 1},
    {kZen3, "l3_latency_requests", "amd_l3", "event=0x9a,umask=0xff", 1},
    {kZen4 | kZen5, "l3_latency_ns", "amd_l3", "event=0xac,umask=0x3f" ALL_SLICES, 10},
    {kZen4 | kZen5, "l3_latency_requests", "amd_l3", "event=0xad,umask=0x3f" ALL_SLICES, 1},

    {kRome | kMilan, "dram_bytes", "amd_df", "umask=0x38", 64, 0x07, 8},
    {kRome | kMilan, "xgmi_out_bytes", "amd_df", "umask=0x02", 32, 0x7c7, 4},

    {kGenoa | kTurin, "dram_read_bytes", "amd_umc_*", "event=0x0a,rdwrmask=1", 64},
    {kGenoa | kTurin, "dram_write_bytes", "amd_umc_*", "event=0x0a,rdwrmask=2", 64},
    {kGenoa, "dram_read_bytes", "amd_df", "umask=0x7fe", 64, 0x1f, 12},
    {kGenoa, "dram_read_bytes", "amd_df", "umask=0xbfe", 64, 0x1f, 12},
    {kGenoa, "dram_write_bytes", "amd_df", "umask=0x7ff", 64, 0x1f, 12},
    {kGenoa, "dram_write_bytes", "amd_df", "umask=0xbff", 64, 0x1f, 12},
    {kGenoa, "xgmi_out_bytes", "amd_df", "umask=0xf3e", 64, 0xb5f, 8},
    {kGenoa, "pcie_read_bytes", "amd_df", "umask=0x7fe", 64, 0x81f, 4},
    {kGenoa, "pcie_read_bytes", "amd_df", "umask=0xbfe", 64, 0x81f, 4},
    {kGenoa, "pcie_write_bytes", "amd_df", "umask=0x7ff", 64, 0x81f, 4},
    {kGenoa, "pcie_write_bytes", "amd_df", "umask=0xbff", 64, 0x81f, 4},
    {kTurin, "dram_read_bytes", "amd_df", "umask=0xffe", 64, 0x1f, 12},
    {kTurin, "dram_write_bytes", "amd_df", "umask=0xfff", 64, 0x1f, 12},
    {kTurin, "xgmi_out_bytes", "amd_df", "umask=0xf3e", 64, 0xd5f, 6},
    {kTurin, "xgmi_in_bytes", "amd_df", "umask=0xf3f", 64, 0xd5f, 6},
    {kTurin, "pcie_read_bytes", "amd_df", "umask=0xffe", 64, 0x81f, 8},
    {kTurin, "pcie_write_bytes", "amd_df", "umask=0xfff", 64, 0x81f, 8},

    {kIntel, "dram_read_bytes", "uncore_imc_[0-9]*", "cas_count_read", 64},
    {kIntel, "dram_read_bytes", "uncore_imc_[0-9]*", "cas_count_read_sch0", 64},
    {kIntel, "dram_read_bytes", "uncore_imc_[0-9]*", "cas_count_read_sch1", 64},
    {kIntel, "dram_write_bytes", "uncore_imc_[0-9]*", "cas_count_write", 64},
    {kIntel, "dram_write_bytes", "uncore_imc_[0-9]*", "cas_count_write_sch0", 64},
    {kIntel, "dram_write_bytes", "uncore_imc_[0-9]*", "cas_count_write_sch1", 64},
    {kIntel, "dram_read_bytes", "uncore_imc", "data_reads", 64},
    {kIntel, "dram_write_bytes", "uncore_imc", "data_writes", 64},
    {kIntel, "dram_read_bytes", "uncore_imc_free_running*", "data_read", 64},
    {kIntel, "dram_write_bytes", "uncore_imc_free_running*", "data_write", 64},

    {kAny, "package_energy", "power", "energy-pkg", kScaleFromSysfs},
    {kAny, "dram_energy", "power", "energy-ram", kScaleFromSysfs},
};
// clang-format on

unsigned classes_of(const CpuModel& cpu) {
  for (const ModelRange& range : kModelRanges) {
    if (range.vendor == cpu.vendor && range.family == cpu.family &&
        range.first_model <= cpu.model && cpu.model <= range.last_model)
      return kAny | range.classes;
  }
  return kAny;
}

bool has_flag(std::string_view flags, std::string_view flag) {
  while (!flags.empty()) {
    if (take_until(flags, ' ') == flag) return true;
  }
  return false;
}

}  // namespace

CpuModel CpuModel::find(const std::string& root) {
  CpuModel cpu;
  const std::string cpuinfo = read_value(root + "/proc/cpuinfo");
  std::string_view first_cpu = std::string_view(cpuinfo).substr(0, cpuinfo.find("\n\n"));
  while (!first_cpu.empty()) {
    std::string_view value = take_until(first_cpu, '\n');
    const std::string_view key = trim(take_until(value, ':'));
    if (key == "vendor_id") cpu.vendor = trim(value);
    if (key == "cpu family") cpu.family = to_number<unsigned>(trim(value)).value_or(0);
    if (key == "model") cpu.model = to_number<unsigned>(trim(value)).value_or(0);
    if (key == "flags") cpu.is_virtual = has_flag(value, "hypervisor");
  }
  return cpu;
}

std::string CpuModel::describe() const {
  return vendor.empty() ? "not x86"
                        : fmt::format("{} family {:#x} model {:#x}", vendor, family, model);
}

bool CpuModel::is_intel() const { return vendor == kGenuineIntel; }
bool CpuModel::is_amd() const { return vendor == kAmd; }

std::span<const UncoreCounter> uncore_counters() { return kCounters; }

std::vector<UncoreRecipe> uncore_recipes(const CpuModel& cpu, std::string_view counter) {
  std::vector<UncoreRecipe> recipes;
  const unsigned classes = classes_of(cpu);
  for (const EventRow& row : kEventRows) {
    if ((row.classes & classes) == 0 || row.counter != counter) continue;
    if (recipes.empty() || recipes.back()[0].pmu != row.pmu) recipes.emplace_back();
    if (row.channels == 0) recipes.back().push_back({row.pmu, row.terms, row.factor});
    for (unsigned i = 0; i < row.channels; ++i)
      recipes.back().push_back(
          {row.pmu, fmt::format("event={:#x},{}", row.first_event + kChannelStride * i, row.terms),
           row.factor});
  }
  return recipes;
}

bool is_supported(const CpuModel& cpu, std::string_view pmu) {
  const unsigned classes = classes_of(cpu);
  for (const EventRow& row : kEventRows) {
    if ((row.classes & classes) != 0 && std::string_view(row.pmu).starts_with(pmu)) return true;
  }
  return false;
}

}  // namespace weave::sources
