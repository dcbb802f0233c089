// The events of PyTorch's profiler, Kineto. They are told apart by their category.
#pragma once

#include <map>
#include <string>

#include "import/chrome_event.h"
#include "import/device_owners.h"
#include "import/json_stream.h"
#include "timeline/events.h"

namespace weave::importers {

class KinetoReader {
 public:
  explicit KinetoReader(Importer& importer) : importer_(importer) {}

  // Takes an event that has a start and a duration.
  void add_event(JsonView event, std::string_view category);
  void add_instant(JsonView event);
  // Reads a member of the file's object other than its events, if it is one that we know.
  void read_member(const std::string& key, JsonStream& json);
  void finish();

 private:
  timeline::Range slice_of(JsonView event, EventTime time);
  uint32_t device_of(JsonView event);
  void add_function_call(timeline::Range call);
  void add_work(JsonView event, EventTime time, bool is_kernel);
  void add_sync(JsonView event);

  Importer& importer_;
  IdNumbering tasks_, devices_;
  DeviceOwners owners_;
  std::map<uint32_t, std::string> device_names_;
  std::optional<uint32_t> first_listed_device_;
};

}  // namespace weave::importers
