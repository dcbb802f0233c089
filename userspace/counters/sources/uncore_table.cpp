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
    {"upi_out_bytes", "bytes", "Sent to the other sockets"},
    {"upi_in_bytes", "bytes", "Received from the other sockets"},
    {"dram_cpu_read_bytes", "bytes", "Read from DRAM by CPUs, and not by GPUs or devices"},
    {"dram_cpu_write_bytes", "bytes", "Written to DRAM by CPUs, and not by GPUs"},
    {"c2c_read_bytes", "bytes", "Read over NVLink-C2C by the GPU, or by a second CPU's devices"},
    {"c2c_write_bytes", "bytes", "Written over NVLink-C2C by the same"},
    {"c2c_cpu_read_bytes", "bytes", "Read from the GPU's memory by CPUs"},
    {"c2c_cpu_write_bytes", "bytes", "Written to the GPU's memory by CPUs"},
};

// A CPU belongs to several of these classes. The events of the L3 depend on the generation of its
// cores. Those of the Data Fabric and the memory controllers are known only for each EPYC.
enum CpuClass : unsigned {
  kZen2 = 1 << 0,
  kZen3 = 1 << 1,
  kZen4 = 1 << 2,
  kZen5 = 1 << 3,
  kRome = 1 << 4,
  kMilan = 1 << 5,
  kGenoa = 1 << 6,
  kTurin = 1 << 7,
  kTrento = 1 << 8,  // The host of MI250X.
  kIntel = 1 << 9,   // Those of Intel's CPUs whose DRAM events every kernel names in sysfs.
  kIceLake = 1 << 10,
  kSapphire = 1 << 11,  // Sapphire Rapids and Emerald Rapids.
  kGranite = 1 << 12,   // Granite Rapids and Sierra Forest.
  kGrace = 1 << 13,
  kAny = 1 << 14,
};

struct ModelRange {
  const char* vendor;
  unsigned family, first_model, last_model;
  unsigned classes;
};

constexpr const char* kAmd = "AuthenticAMD";
constexpr const char* kGenuineIntel = "GenuineIntel";
// The first range that has a CPU's model gives its classes.
constexpr ModelRange kModelRanges[] = {
    {kAmd, 0x17, 0x30, 0x3f, kZen2 | kRome},
    {kAmd, 0x17, 0x40, 0xaf, kZen2},
    {kAmd, 0x19, 0x00, 0x0f, kZen3 | kMilan},
    {kAmd, 0x19, 0x10, 0x1f, kZen4 | kGenoa},
    {kAmd, 0x19, 0x30, 0x3f, kZen3 | kTrento},
    {kAmd, 0x19, 0x20, 0x5f, kZen3},
    {kAmd, 0x19, 0x60, 0x9f, kZen4},
    {kAmd, 0x19, 0xa0, 0xaf, kZen4 | kGenoa},
    {kAmd, 0x1a, 0x00, 0x1f, kZen5 | kTurin},
    {kAmd, 0x1a, 0x20, 0x2f, kZen5},
    {kAmd, 0x1a, 0x40, 0x4f, kZen5},
    {kAmd, 0x1a, 0x60, 0x7f, kZen5},
    {kGenuineIntel, 6, 0x6a, 0x6a, kIntel | kIceLake},
    {kGenuineIntel, 6, 0x8f, 0x8f, kSapphire},
    {kGenuineIntel, 6, 0xcf, 0xcf, kSapphire},
    {kGenuineIntel, 6, 0xad, 0xaf, kGranite},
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

// A kernel that does not know a Xeon still finds its PMUs in the firmware's table, and names them
// by their type's number there.
constexpr const char* kUnnamedImc = "uncore_type_6_[0-9]*";
constexpr double kBytesPerUpiFlit = 64.0 / 9;  // A cache line takes nine flits.

#define ALL_PORTS ",ch_mask=0xff,fc_mask=0x07"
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

    {kRome | kMilan | kTrento, "dram_bytes", "amd_df", "umask=0x38", 64, 0x07, 8},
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

    // Older kernels name none of these in sysfs. Granite has an event for each half of a channel.
    {kSapphire | kGranite, "dram_read_bytes", "uncore_imc_[0-9]*", "event=0x05,umask=0xcf", 64},
    {kGranite, "dram_read_bytes", "uncore_imc_[0-9]*", "event=0x06,umask=0xcf", 64},
    {kSapphire | kGranite, "dram_write_bytes", "uncore_imc_[0-9]*", "event=0x05,umask=0xf0", 64},
    {kGranite, "dram_write_bytes", "uncore_imc_[0-9]*", "event=0x06,umask=0xf0", 64},
    {kSapphire | kGranite, "dram_read_bytes", kUnnamedImc, "event=0x05,umask=0xcf", 64},
    {kGranite, "dram_read_bytes", kUnnamedImc, "event=0x06,umask=0xcf", 64},
    {kSapphire | kGranite, "dram_write_bytes", kUnnamedImc, "event=0x05,umask=0xf0", 64},
    {kGranite, "dram_write_bytes", kUnnamedImc, "event=0x06,umask=0xf0", 64},

    {kIceLake | kSapphire | kGranite, "upi_out_bytes", "uncore_upi_[0-9]*", "event=0x02,umask=0x0f", kBytesPerUpiFlit},
    {kIceLake | kSapphire | kGranite, "upi_in_bytes", "uncore_upi_[0-9]*", "event=0x03,umask=0x0f", kBytesPerUpiFlit},
    {kIceLake | kSapphire | kGranite, "pcie_read_bytes", "uncore_iio_[0-9]*", "event=0x83,umask=0x04" ALL_PORTS, 4},
    {kIceLake | kSapphire | kGranite, "pcie_write_bytes", "uncore_iio_[0-9]*", "event=0x83,umask=0x01" ALL_PORTS, 4},

    // Grace's fabric counts reads in beats of 32 bytes. It does not see the GPU's traffic or most
    // of the devices', so its counts are not the dram_read_bytes of other CPUs.
    {kGrace, "l3_accesses", "nvidia_scf_pmu_*", "scf_cache", 1},
    {kGrace, "l3_misses", "nvidia_scf_pmu_*", "scf_cache_refill", 1},
    {kGrace, "dram_cpu_read_bytes", "nvidia_scf_pmu_*", "cmem_rd_data", 32},
    {kGrace, "dram_cpu_write_bytes", "nvidia_scf_pmu_*", "cmem_wr_total_bytes", 1},
    {kGrace, "c2c_cpu_read_bytes", "nvidia_scf_pmu_*", "gmem_rd_data", 32},
    {kGrace, "c2c_cpu_write_bytes", "nvidia_scf_pmu_*", "gmem_wr_total_bytes", 1},
    // c2c0 sees the GPU's accesses with translated addresses, and c2c1 the rest. `loc` and `rem`
    // are the memory of this socket and of the others.
    {kGrace, "c2c_read_bytes", "nvidia_nvlink_c2c[01]_pmu_*", "rd_bytes_loc", 1},
    {kGrace, "c2c_read_bytes", "nvidia_nvlink_c2c[01]_pmu_*", "rd_bytes_rem", 1},
    {kGrace, "c2c_write_bytes", "nvidia_nvlink_c2c[01]_pmu_*", "wr_bytes_loc", 1},
    {kGrace, "c2c_write_bytes", "nvidia_nvlink_c2c[01]_pmu_*", "wr_bytes_rem", 1},
    // Without a mask of root ports, this PMU counts nothing.
    {kGrace, "pcie_read_bytes", "nvidia_pcie_pmu_*", "rd_bytes_loc,root_port=0x3ff", 1},
    {kGrace, "pcie_read_bytes", "nvidia_pcie_pmu_*", "rd_bytes_rem,root_port=0x3ff", 1},
    {kGrace, "pcie_write_bytes", "nvidia_pcie_pmu_*", "wr_bytes_loc,root_port=0x3ff", 1},
    {kGrace, "pcie_write_bytes", "nvidia_pcie_pmu_*", "wr_bytes_rem,root_port=0x3ff", 1},

    {kAny, "package_energy", "power", "energy-pkg", kScaleFromSysfs},
    {kAny, "dram_energy", "power", "energy-ram", kScaleFromSysfs},
};
// clang-format on

unsigned classes_of(const CpuModel& cpu) {
  if (cpu.is_grace) return kAny | kGrace;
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

bool is_grace_at(const std::string& root) {
  constexpr std::string_view kGraceChipId = "jep106:036b:0241";
  for (const char* soc : {"soc0", "soc1"}) {
    if (read_value(fmt::format("{}/sys/devices/{}/soc_id", root, soc)) == kGraceChipId) return true;
  }
  return !Pmu::matching("nvidia_scf_pmu_*", root).empty() ||
         !Pmu::matching("nvidia_nvlink_c2c[01]_pmu_*", root).empty();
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
  cpu.is_grace = is_grace_at(root);
  return cpu;
}

std::string CpuModel::describe() const {
  if (is_grace) return "NVIDIA Grace";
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

bool uses_pmu(const UncoreRecipe& recipe, std::string_view pmu) {
  return recipe[0].pmu.starts_with(pmu) || (recipe[0].pmu == kUnnamedImc && pmu == "uncore_imc");
}

bool is_supported(const CpuModel& cpu, std::string_view pmu) {
  for (const UncoreCounter& counter : kCounters) {
    for (const UncoreRecipe& recipe : uncore_recipes(cpu, counter.name)) {
      if (uses_pmu(recipe, pmu)) return true;
    }
  }
  return false;
}

std::string warn_of_guessed_dram_events(const CpuModel& cpu) {
  if ((classes_of(cpu) & kTrento) == 0) return "";
  return "dram_bytes is counted with Milan's events, which is a guess for this CPU; compare it "
         "with HSMP's ddr_bandwidth";
}

std::vector<EncodedPart> encode_recipe(const UncoreRecipe& recipe, const std::string& root) {
  std::vector<EncodedPart> encoded;
  try {
    for (const UncorePart& part : recipe) {
      const std::string first_term = part.terms.substr(0, part.terms.find(','));
      const bool is_named_event = first_term.find('=') == std::string::npos;
      for (const Pmu& pmu : Pmu::matching(part.pmu, root)) {
        if (is_named_event && !pmu.has_event(first_term)) continue;
        const PmuEvent event(pmu, part.terms);
        encoded.push_back({pmu, event, part.factor == kScaleFromSysfs ? event.scale : part.factor});
      }
    }
  } catch (const Error&) {
    encoded.clear();  // An older kernel's format has too few bits for this CPU's events.
  }
  return encoded;
}

}  // namespace weave::sources
