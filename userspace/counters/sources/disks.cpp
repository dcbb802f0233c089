// Reads the counters of block devices from /proc/diskstats.
#include <algorithm>
#include <array>
#include <utility>

#include "base/clock.h"
#include "base/error.h"
#include "base/file.h"
#include "base/strings.h"
#include "counters/sources/host.h"
#include "counters/sources/polled_file.h"

namespace weave::sources {
namespace {

constexpr uint64_t kSectorBytes = 512;  // The file uses this size, whatever the device's own is.

// The numbers that follow a device's name. Newer kernels append more, which we ignore.
enum Field {
  kReads,
  kMergedReads,
  kSectorsRead,
  kReadMs,
  kWrites,
  kMergedWrites,
  kSectorsWritten,
  kWriteMs,
  kInFlight,
  kBusyMs,
  kFields
};

struct DiskCounter {
  const char *name, *unit, *meaning;
  Field field;
  uint64_t factor = 1;
  int8_t exponent = 0;
  Kind kind = Kind::kCounter;
};

// clang-format off
constexpr DiskCounter kDiskCounters[] = {
    // name         unit        meaning                          field            factor        exponent
    {"read_bytes",  "bytes",    "Bytes read",                    kSectorsRead,    kSectorBytes},
    {"write_bytes", "bytes",    "Bytes written",                 kSectorsWritten, kSectorBytes},
    {"reads",       "requests", "Reads completed",               kReads},
    {"writes",      "requests", "Writes completed",              kWrites},
    {"busy_time",   "s",        "Time with a request in flight", kBusyMs,         1,            -3},
    {"in_flight",   "requests", "Requests in flight",            kInFlight,       1,            0, Kind::kGauge},
};
// clang-format on

class Disks : public Source {
 public:
  Disks(std::vector<std::string> partitions, const std::string& root)
      : file_(root + "/proc/diskstats"), root_(root), wanted_partitions_(std::move(partitions)) {
    file_.read();  // This throws if the file is missing.
    catalog_.pmu = "weave_disk";
    catalog_.description = "block devices";
    for (const DiskCounter& counter : kDiskCounters)
      catalog_.add(counter.name, counter.unit, counter.meaning, counter.kind, counter.exponent);
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    size_t rows = 0;
    for (std::string_view text = file_.read(); !text.empty();) {
      std::string_view line = take_until(text, '\n');
      const auto major = to_number<uint32_t>(take_word(line));
      const auto minor = to_number<uint32_t>(take_word(line));
      const std::string_view name = take_word(line);
      if (!major || !minor) continue;
      Row& row = row_at(rows++, name);
      if (row.is_unwanted_partition) continue;
      if (row.is_unused && line.find_first_not_of("0 ") == std::string_view::npos) continue;

      std::array<std::optional<uint64_t>, kFields> fields;
      for (auto& field : fields) field = to_number(take_word(line));
      // If we skipped this device as unused last time, all that it has counted is new. So it also
      // gets a reading of 0 at that time.
      const bool was_skipped = std::exchange(row.is_unused, false) && row.found_at < now;
      for (uint32_t id = 0; id < std::size(kDiskCounters); ++id) {
        const CounterRef counter = {.id = id, .device = disk_number(*major, *minor)};
        std::optional<uint64_t> value = fields[kDiskCounters[id].field];
        if (value) *value *= kDiskCounters[id].factor;
        if (was_skipped)
          readings.push_back({.of = counter, .time = last_read_at_, .value = 0, .instance = name});
        readings.push_back({.of = counter, .time = now, .value = value, .instance = name});
      }
    }
    rows_.resize(rows);
    last_read_at_ = now;
  }

 private:
  // What sysfs says about the device in one row of the file.
  struct Row {
    std::string name;
    bool is_unwanted_partition = false;
    bool is_unused = false;  // Its size is 0, as that of a spare loop device is.
    uint64_t found_at = 0;
  };

  // Reads sysfs only if the row holds another device than last time.
  Row& row_at(size_t index, std::string_view name) {
    if (index == rows_.size()) rows_.emplace_back();
    Row& row = rows_[index];
    if (row.name == name) return row;
    row.name = name;
    std::string sysfs_name = row.name;
    std::ranges::replace(sysfs_name, '/', '!');
    const auto attribute = [&](const char* file) {
      return read_value(fmt::format("{}/sys/class/block/{}/{}", root_, sysfs_name, file));
    };
    row.is_unwanted_partition =
        !attribute("partition").empty() && std::ranges::count(wanted_partitions_, name) == 0;
    row.is_unused = attribute("size") == "0";
    row.found_at = now_ns();
    return row;
  }

  PolledFile file_;
  std::string root_;
  std::vector<std::string> wanted_partitions_;
  std::vector<Row> rows_;
  uint64_t last_read_at_ = 0;
};

}  // namespace

std::unique_ptr<Source> disks(const std::vector<std::string>& partitions, const std::string& root) {
  return std::make_unique<Disks>(partitions, root);
}

}  // namespace weave::sources
