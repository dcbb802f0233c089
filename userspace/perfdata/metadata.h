// What a recording says about itself: its events, its host and its files' build ids. When the
// recording is a pipe, this grows as records are read.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "perfdata/cursor.h"
#include "perfdata/format.h"

namespace weave::perfdata {

struct Event {
  size_t index;
  perf_event_attr attr;  // Fields that the recording's perf did not have are 0.
  std::string name;      // This is empty if perf saved none. See Metadata::name_of().
};

class Metadata {
 public:
  Metadata();
  ~Metadata();
  Metadata(const Metadata&) = delete;
  Metadata& operator=(const Metadata&) = delete;

  const std::deque<Event>& events() const { return events_; }

  // These return the event that a sample's body or an id belongs to, or null if there is none.
  const Event* event_of_sample(Bytes body) const {
    if (only_event_ != nullptr) return only_event_;
    if (body.size() < sizeof(uint64_t) || body.size() - sizeof(uint64_t) < id_offset_)
      return nullptr;
    return event_of_id(load<uint64_t>(body.data() + id_offset_));
  }
  const Event* event_of_id(uint64_t id) const {
    const uint64_t slot = id - first_id_;
    return slot < by_nearby_id_.size() ? by_nearby_id_[slot] : event_of_distant_id(id);
  }

  // Returns the saved name. If perf was killed before it saved one, one is made from the attr.
  std::string name_of(const Event& event) const;
  // Returns the name of the event's PMU, or "" if that is unknown.
  std::string pmu_of(const Event& event) const;

  // Returns the NUMA node of a physical address.
  std::optional<uint64_t> node_of(uint64_t address) const;

  // These return false for malformed input. An attr's own size field says where it ends.
  bool add_event(Bytes attr, Bytes ids);
  bool add_feature(uint64_t feature, Bytes data);
  bool add_build_id(const Record& record);
  void name_event(uint64_t id, std::string_view name);

  std::string hostname;
  std::string os_release;
  std::string perf_version;
  std::string arch;
  std::optional<uint64_t> wall_offset;  // The wall clock minus perf's, if it ran with -k.
  std::vector<std::string> command_line;
  std::map<uint32_t, std::string> pmu_names;
  std::map<std::string, std::map<std::string, std::string>> pmu_caps;
  std::map<std::string, std::string> build_ids;  // The key is a file's path, and the id is in hex.
  std::vector<std::byte> tracing_data;
  std::map<uint64_t, std::string> tracepoint_names;  // These come from the side file.

  struct NodeRange {
    uint64_t end;
    uint64_t node;
  };
  std::map<uint64_t, NodeRange> node_ranges;  // The key is a range's first address.

 private:
  const Event* event_of_distant_id(uint64_t id) const;
  void add_id(uint64_t id, const Event* event);
  bool read_event_names(Cursor& in);

  std::deque<Event> events_;
  const Event* only_event_ = nullptr;  // This is null unless there is exactly one.
  size_t id_offset_ = SIZE_MAX;        // Where a sample's body has its id, if it has one.

  // The kernel hands out ids in sequence, so nearly all lie just after the first one, and their
  // distance from it is an index into a vector.
  uint64_t first_id_ = 0;
  std::vector<const Event*> by_nearby_id_;
  std::unordered_map<uint64_t, const Event*> by_distant_id_;
};

}  // namespace weave::perfdata
