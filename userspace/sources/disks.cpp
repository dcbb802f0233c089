#include <array>

#include "base/error.h"
#include "emit/adapter_api.h"
#include "sources/host.h"
#include "sources/polled_file.h"

namespace weave::sources {
namespace {

constexpr uint64_t kSector = 512;  // In this file, whatever the device's own.
constexpr size_t kFields = 11;     // Later kernels append more.

struct DiskColumn {
  const char *name, *unit, *meaning;
  size_t field;
  uint64_t scale = 1;
  int8_t exponent = 0;
  Kind kind = Kind::kCounter;
};

constexpr DiskColumn kDiskColumns[] = {
    {"read_bytes", "bytes", "Bytes read", 2, kSector},
    {"write_bytes", "bytes", "Bytes written", 6, kSector},
    {"reads", "requests", "Reads completed", 0},
    {"writes", "requests", "Writes completed", 4},
    {"busy_time", "s", "Time with a request in flight", 9, 1, -3},
    {"in_flight", "requests", "Requests in flight", 8, 1, 0, Kind::kGauge},
};

class Disks : public Source {
 public:
  Disks(Words partitions, const std::string& root)
      : file_(root + "/proc/diskstats"), root_(root), partitions_(std::move(partitions)) {
    file_.read();
    catalogue_.pmu = "weave_disk";
    catalogue_.description = "block devices";
    for (const DiskColumn& c : kDiskColumns)
      catalogue_.add(c.name, c.unit, c.meaning, c.kind, c.exponent);
  }

  void read(std::vector<Reading>& readings) override {
    const uint64_t now = now_ns();
    size_t number = 0;
    for (std::string_view text = file_.read(); !text.empty();) {
      std::string_view line = take_until(text, '\n');
      const auto major = to_number<uint32_t>(take_word(line));
      const auto minor = to_number<uint32_t>(take_word(line));
      const std::string_view name = take_word(line);
      if (!major || !minor) continue;
      Row& row = row_for(number++, name);
      if (row.partition || (row.empty && line.find_first_not_of("0 ") == std::string_view::npos))
        continue;

      std::array<std::optional<uint64_t>, kFields> fields;
      for (auto& field : fields) field = to_number(take_word(line));
      // An unused loop device has come to life, and all that it has counted is new.
      const bool woke = std::exchange(row.empty, false) && row.seen_at < now;
      for (uint32_t id = 0; id < std::size(kDiskColumns); ++id) {
        const Selection of = {id, 0, disk_number(*major, *minor)};
        std::optional<uint64_t> value = fields[kDiskColumns[id].field];
        if (value) *value *= kDiskColumns[id].scale;
        if (woke) readings.push_back({of, last_read_, 0, name});
        readings.push_back({of, now, value, name});
      }
    }
    rows_.resize(number);
    last_read_ = now;
  }

 private:
  struct Row {
    std::string name;
    bool partition = false;
    bool empty = false;
    uint64_t seen_at = 0;
  };

  Row& row_for(size_t number, std::string_view name) {
    if (number == rows_.size()) rows_.emplace_back();
    Row& row = rows_[number];
    if (row.name == name) return row;
    std::string file(name);
    std::ranges::replace(file, '/', '!');
    const std::string folder = root_ + "/sys/class/block/" + file;
    return row = {.name = std::string(name),
                  .partition = !read_value(folder + "/partition").empty() &&
                               std::ranges::count(partitions_, name) == 0,
                  .empty = read_value(folder + "/size") == "0",
                  .seen_at = now_ns()};
  }

  PolledFile file_;
  std::string root_;
  Words partitions_;
  std::vector<Row> rows_;
  uint64_t last_read_ = 0;
};

}  // namespace

std::unique_ptr<Source> disks(Words partitions, const std::string& root) {
  return std::make_unique<Disks>(std::move(partitions), root);
}

}  // namespace weave::sources
