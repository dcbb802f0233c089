#include "import/xla_json.h"

#include <algorithm>

#include "import/chrome_event.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

bool is_host(const std::string& plane) { return plane.find("/host:") != std::string::npos; }

}  // namespace

void XlaJsonReader::add_metadata(JsonView event) {
  const uint32_t plane = id_in(event["pid"]).number;
  const std::string_view kind = event["name"].text(), name = event["args"]["name"].text();
  if (kind == "process_name") planes_[plane] = name;
  if (kind == "thread_name") lines_[{plane, id_in(event["tid"]).number}] = name;
}

void XlaJsonReader::add_event(JsonView event, uint64_t position) {
  const std::optional<EventTime> time = time_of(event, "events", importer_);
  if (!time) return;
  XlaEvent kept = {
      .name = names_.text(names_.id(event["name"].text())), .start = time->start, .end = time->end};
  const JsonView args = event["args"];
  for (const std::string_view stat : kXlaStats) {
    if (const JsonView value = args[stat]; value.exists())
      kept.add_stat(stat, value.text(), value.number().value_or(0));
  }
  events_.add({kept, position, id_in(event["pid"]).number, id_in(event["tid"]).number});
}

bool XlaJsonReader::is_xla() const {
  return std::any_of(planes_.begin(), planes_.end(), [](const auto& plane) {
    return xla_device_of(plane.second) || is_host(plane.second);
  });
}

void XlaJsonReader::discard() {
  events_.drain([&](const Kept& kept) {
    importer_.set_position(kept.position);
    importer_.count_lost("events", "no category");
  });
}

void XlaJsonReader::finish(const std::string& path) {
  importer_.origin.format = "XLA profiler";
  uint32_t pid = 0;
  for (const auto& [key, name] : lines_) {
    if (!is_host(planes_[key.first])) continue;
    importer_.name_thread(key.second, name.substr(0, name.find('/')));
    if (pid == 0 && is_xla_main_thread(name)) pid = key.second;
  }
  uint64_t count = 0;
  events_.drain([&](const Kept& kept) {
    ++count;
    importer_.set_position(kept.position);
    const std::string& plane = planes_[kept.plane];
    const std::optional<uint32_t> device = xla_device_of(plane);
    if (is_host(plane)) {
      add_xla_host_event(kept.event, pid, kept.line, importer_);
    } else if (plane.empty() || (device && lines_[{kept.plane, kept.line}].empty())) {
      importer_.count_lost("events", "no name for their process or thread");
    } else if (device && is_xla_work(plane, lines_[{kept.plane, kept.line}])) {
      importer_.add_device({.pid = pid}, *device, "", "");
      add_xla_work(kept.event, pid, *device, kept.line, importer_);
    }
  });
  constexpr uint64_t kEventLimit = 1'000'000;
  if (count == kEventLimit) {
    importer_.warn(path +
                   " has a million events, at which XLA stops writing. The .xplane.pb "
                   "beside it has them all.");
  }
}

}  // namespace weave::importers
