// The .xplane.pb files of JAX and TensorFlow. Each is one protobuf, an XSpace, and is of one
// process.
#include <map>
#include <protozero/pbf_reader.hpp>
#include <vector>

#include "import/formats.h"
#include "import/importer.h"
#include "import/xla.h"

namespace weave::importers {
namespace {

constexpr uint32_t kSpacePlane = 1, kSpaceHost = 4;
constexpr uint32_t kPlaneName = 2, kPlaneLine = 3, kPlaneEventNames = 4, kPlaneStatNames = 5,
                   kPlaneStat = 6;
constexpr uint32_t kLineId = 1, kLineName = 2, kLineOriginNs = 3, kLineEvent = 4;
constexpr uint32_t kEventNameId = 1, kEventOffsetPs = 2, kEventDurationPs = 3, kEventStat = 4;
constexpr uint32_t kStatNameId = 1, kStatUnsigned = 3, kStatSigned = 4, kStatText = 5,
                   kStatTextId = 7;
constexpr uint32_t kMapKey = 1, kMapValue = 2, kMetadataName = 2;

struct Field {
  uint32_t tag = 0;
  uint64_t number = 0;
  std::string_view bytes = {};
};

// Calls visit(field) for each field. Returns false if the message is damaged after those.
template <class Visit>
bool for_each_field(std::string_view message, Visit visit) {
  protozero::pbf_reader reader(message.data(), message.size());
  while (true) {
    Field field;
    try {
      if (!reader.next()) return true;
      field.tag = reader.tag();
      if (reader.wire_type() == protozero::pbf_wire_type::varint) {
        field.number = reader.get_uint64();
      } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
        const protozero::data_view view = reader.get_view();
        field.bytes = {view.data(), view.size()};
      } else {
        reader.skip();
      }
    } catch (const protozero::exception&) {
      return false;
    }
    visit(field);
  }
}

Field find_field(std::string_view message, uint32_t tag) {
  Field found;
  for_each_field(message, [&](const Field& field) {
    if (field.tag == tag) found = field;
  });
  return found;
}

struct Line {
  std::string_view message, name = {};
  uint64_t id = 0, origin_ns = 0;
};

// Events and stats give their names as ids, which the plane explains after its lines.
struct Plane {
  explicit Plane(std::string_view message) {
    is_whole = for_each_field(message, [&](const Field& field) {
      if (field.tag == kPlaneName) name = field.bytes;
      if (field.tag == kPlaneLine) add_line(field.bytes);
      if (field.tag == kPlaneEventNames) add_name(field.bytes, event_names);
      if (field.tag == kPlaneStatNames) add_name(field.bytes, stat_names);
      if (field.tag == kPlaneStat) stats.push_back(field.bytes);
    });
  }

  using Names = std::map<uint64_t, std::string_view>;

  static void add_name(std::string_view entry, Names& names) {
    names[find_field(entry, kMapKey).number] =
        find_field(find_field(entry, kMapValue).bytes, kMetadataName).bytes;
  }

  static std::string_view name_in(const Names& names, uint64_t id) {
    const auto found = names.find(id);
    return found != names.end() ? found->second : "";
  }

  void add_line(std::string_view message) {
    Line& line = lines.emplace_back(Line{message});
    for_each_field(message, [&](const Field& field) {
      if (field.tag == kLineId) line.id = field.number;
      if (field.tag == kLineName) line.name = field.bytes;
      if (field.tag == kLineOriginNs) line.origin_ns = field.number;
    });
  }

  struct Stat {
    std::string_view name, text;
    uint64_t number = 0;
  };

  Stat read_stat(std::string_view message) const {
    Stat stat;
    for_each_field(message, [&](const Field& field) {
      if (field.tag == kStatNameId) stat.name = name_in(stat_names, field.number);
      if (field.tag == kStatUnsigned || field.tag == kStatSigned) stat.number = field.number;
      if (field.tag == kStatText) stat.text = field.bytes;
      if (field.tag == kStatTextId) stat.text = name_in(stat_names, field.number);
    });
    return stat;
  }

  std::optional<Stat> find_stat(std::string_view wanted) const {
    for (const std::string_view message : stats) {
      if (const Stat stat = read_stat(message); stat.name == wanted) return stat;
    }
    return std::nullopt;
  }

  std::string_view name;
  std::vector<Line> lines;
  std::vector<std::string_view> stats;
  Names event_names, stat_names;
  bool is_whole = true;
};

class XplaneReader {
 public:
  XplaneReader(std::string_view file, Importer& importer) : file_(file), importer_(importer) {}

  void read() {
    std::vector<Plane> planes;
    const char* read_until = file_.data();
    const bool is_whole = for_each_field(file_, [&](const Field& field) {
      if (field.tag == kSpacePlane) planes.emplace_back(field.bytes);
      if (field.tag == kSpaceHost) importer_.origin.host = field.bytes;
      if (!field.bytes.empty()) read_until = field.bytes.data() + field.bytes.size();
    });
    for (const Plane& plane : planes) {
      if (const auto start = plane.find_stat("profile_start_time"))
        importer_.origin.wall_offset = start->number;
      for (const Line& line : plane.lines) {
        if (pid_ == 0 && is_xla_main_thread(line.name)) pid_ = static_cast<uint32_t>(line.id);
      }
    }
    for (const Plane& plane : planes) read_plane(plane);
    if (!is_whole) {
      importer_.set_position(static_cast<uint64_t>(read_until - file_.data()));
      importer_.count_lost("planes", "cut off or damaged");
      importer_.note_cut(
          fmt::format("is cut off or damaged in the plane at byte {}", read_until - file_.data()));
    }
  }

 private:
  void read_plane(const Plane& plane) {
    if (!plane.is_whole) importer_.count_lost("planes", "damaged");
    const std::optional<uint32_t> device = xla_device_of(plane.name);
    for (const Line& line : plane.lines) {
      const auto id = static_cast<uint32_t>(line.id);
      if (device && is_xla_work(plane.name, line.name)) {
        name_device(plane, *device);
        for_each_event(plane, line, [&](const XlaEvent& event) {
          add_xla_work(event, pid_, *device, id, importer_);
        });
      } else if (plane.name.starts_with("/host:CPU")) {
        importer_.name_thread(id, line.name.substr(0, line.name.find('/')));
        for_each_event(plane, line, [&](const XlaEvent& event) {
          add_xla_host_event(event, pid_, id, importer_);
        });
      }
    }
  }

  void name_device(const Plane& plane, uint32_t device) {
    std::string name;
    if (const auto vendor = plane.find_stat("device_vendor"))
      name = fmt::format("{} GPU", vendor->text);
    if (const auto model = plane.find_stat("gpu_device_name")) name = model->text;
    importer_.add_device({.pid = pid_}, device, "", name);
  }

  template <class Visit>
  void for_each_event(const Plane& plane, const Line& line, Visit visit) {
    const bool is_whole = for_each_field(line.message, [&](const Field& field) {
      if (field.tag != kLineEvent) return;
      if (!field.bytes.empty())
        importer_.set_position(static_cast<uint64_t>(field.bytes.data() - file_.data()));
      if (const std::optional<XlaEvent> event = read_event(plane, line, field.bytes)) {
        visit(*event);
      } else {
        importer_.count_lost("events", "damaged");
      }
    });
    if (!is_whole) importer_.count_lost("ends of threads or streams", "damaged");
  }

  static std::optional<XlaEvent> read_event(const Plane& plane, const Line& line,
                                            std::string_view message) {
    XlaEvent event;
    int64_t offset_ps = 0, duration_ps = 0;
    const bool is_whole = for_each_field(message, [&](const Field& field) {
      if (field.tag == kEventNameId) event.name = Plane::name_in(plane.event_names, field.number);
      if (field.tag == kEventOffsetPs) offset_ps = static_cast<int64_t>(field.number);
      if (field.tag == kEventDurationPs) duration_ps = static_cast<int64_t>(field.number);
      if (field.tag != kEventStat) return;
      const Plane::Stat stat = plane.read_stat(field.bytes);
      event.add_stat(stat.name, stat.text, stat.number);
    });
    event.start = line.origin_ns + static_cast<uint64_t>(offset_ps / 1000);
    event.end = event.start + static_cast<uint64_t>(duration_ps / 1000);
    return is_whole ? std::optional(event) : std::nullopt;
  }

  std::string_view file_;
  Importer& importer_;
  uint32_t pid_ = 0;
};

// The file starts with a plane, whose name comes after its length and at most one id.
bool is_xplane(std::string_view start) {
  constexpr size_t kLatestNameOffset = 24;
  constexpr char kPlaneKey = kSpacePlane << 3 | 2, kNameKey = kPlaneName << 3 | 2;
  if (!start.starts_with(kPlaneKey)) return false;
  for (const std::string_view name : {"/host:", "/device:", "Task Environment"}) {
    const size_t at = start.find(name);
    if (at >= 2 && at <= kLatestNameOffset && start[at - 2] == kNameKey) return true;
  }
  return false;
}

void read_xplane(std::span<const TraceFile> files, Importer& importer) {
  importer.origin.format = "XLA profiler";
  importer.begin_file(files[0].name, "byte");
  const std::shared_ptr<ByteSource> bytes = files[0].open();
  const Mapping mapping = bytes->map();
  XplaneReader(chars_of(mapping), importer).read();
  importer.note_damage(bytes->damage());
}

}  // namespace

const Format kXplane = {.matches = is_xplane, .read = read_xplane};

}  // namespace weave::importers
