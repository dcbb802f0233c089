// Parses the feature sections, which follow the data in a file and come first in a pipe.
#include <algorithm>

#include "base/text.h"
#include "perfdata/metadata.h"

namespace weave::perfdata {
namespace {

void read_pmu_names(Cursor& in, Metadata& meta) {
  for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
    const uint32_t type = in.u32();
    meta.pmu_names[type] = in.counted_text();
  }
}

void read_pmu_caps(Cursor& in, Metadata& meta) {
  for (uint32_t pmus = in.u32(); pmus > 0 && in.ok(); --pmus) {
    std::map<std::string, std::string> caps;
    for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
      const std::string name(in.counted_text());
      caps[name] = in.counted_text();
    }
    meta.pmu_caps[std::string(in.counted_text())] = std::move(caps);
  }
}

// Memory is divided into blocks of one size, and each node has a bitmap of the blocks that it owns.
// Each run of set bits becomes one range.
void read_node_ranges(Cursor& in, Metadata& meta) {
  in.u64();  // version
  const uint64_t block = in.u64();
  for (uint64_t left = in.u64(); left > 0 && in.ok(); --left) {
    const uint64_t node = in.u64();
    in.u64();  // size
    const uint64_t bits = in.u64();
    const Bytes bitmap = in.take(bits / 64 + (bits % 64 != 0 ? 1 : 0), sizeof(uint64_t));
    Metadata::NodeRange* run = nullptr;
    for (uint64_t bit = 0; bit < bits && in.ok(); ++bit) {
      if ((static_cast<unsigned>(bitmap[bit / 8]) >> bit % 8 & 1) == 0) {
        run = nullptr;
        continue;
      }
      if (run == nullptr) run = &meta.node_ranges[bit * block];
      *run = {.end = (bit + 1) * block, .node = node};
    }
  }
}

bool read_build_ids(Cursor& in, Metadata& meta) {
  while (!in.rest().empty()) {
    const auto header = in.read<perf_event_header>();
    if (header.size < sizeof header) return false;
    if (!meta.add_build_id({header.type, header.misc, in.take(header.size - sizeof header)})) {
      return false;
    }
  }
  return true;
}

}  // namespace

bool Metadata::add_build_id(const Record& record) {
  constexpr uint16_t kMiscHasSize = 1 << 15;
  constexpr size_t kMaxSize = 20;
  Cursor in(record.body);
  in.u32();  // pid
  // The id's field is followed by one byte with its size, and three of padding.
  const Bytes id = in.take(kMaxSize + 4);
  if (!in.ok()) return false;
  const size_t size =
      (record.misc & kMiscHasSize) != 0 ? static_cast<size_t>(id[kMaxSize]) : kMaxSize;
  build_ids[std::string(text_in(in.rest()))] = hex(id.first(std::min(size, kMaxSize)));
  return true;
}

bool Metadata::read_event_names(Cursor& in) {
  // An event that perf could not open has no ids. So names are matched to events by their order,
  // and by id only where the two lists differ in length.
  const uint32_t count = in.u32();
  const uint32_t attr_size = in.u32();
  for (uint32_t i = 0; i < count && in.ok(); ++i) {
    in.take(attr_size);
    const uint32_t id_count = in.u32();
    const std::string_view name = in.counted_text();
    const Bytes ids = in.take(id_count, sizeof(uint64_t));
    if (count == events_.size()) {
      events_[i].name = name;
    } else if (!ids.empty()) {
      name_event(load<uint64_t>(ids.data()), name);
    }
  }
  return in.ok();
}

bool Metadata::add_feature(uint64_t feature, Bytes data) {
  if (data.empty()) return true;
  Cursor in(data);
  switch (feature) {
    case kFeatureTracingData:
      tracing_data.assign(data.begin(), data.end());
      break;
    case kFeatureBuildId:
      return read_build_ids(in, *this);
    case kFeatureHostname:
      hostname = in.counted_text();
      break;
    case kFeatureOsRelease:
      os_release = in.counted_text();
      break;
    case kFeatureVersion:
      perf_version = in.counted_text();
      break;
    case kFeatureArch:
      arch = in.counted_text();
      break;
    case kFeatureCmdline:
      for (uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
        command_line.emplace_back(in.counted_text());
      }
      break;
    case kFeatureEventDesc:
      return read_event_names(in);
    case kFeaturePmuMappings:
      read_pmu_names(in, *this);
      break;
    case kFeatureMemTopology:
      read_node_ranges(in, *this);
      break;
    case kFeatureClockData: {
      in.u64();  // version and clock
      const uint64_t wall = in.u64();
      wall_offset = wall - in.u64();
      break;
    }
    case kFeaturePmuCaps:
      read_pmu_caps(in, *this);
      break;
    default:
      break;
  }
  return in.ok();
}

}  // namespace weave::perfdata
