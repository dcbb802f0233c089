// Keeps the events, and finds them by the ids that records carry. features.cpp parses the rest.
#include "perfdata/metadata.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace weave::perfdata {
namespace {

constexpr uint64_t kNearbyIds = 65536;

constexpr const char* kHardwareNames[] = {"cycles",       "instructions", "cache-references",
                                          "cache-misses", "branches",     "branch-misses"};
constexpr const char* kSoftwareNames[] = {
    "cpu-clock",    "task-clock",   "page-faults",      "context-switches", "cpu-migrations",
    "minor-faults", "major-faults", "alignment-faults", "emulation-faults", "dummy"};

size_t id_offset_in_sample(uint64_t sample_type) {
  if ((sample_type & PERF_SAMPLE_IDENTIFIER) != 0) return 0;
  if ((sample_type & PERF_SAMPLE_ID) == 0) return SIZE_MAX;
  constexpr uint64_t kBefore =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
  return sizeof(uint64_t) * static_cast<size_t>(std::popcount(sample_type & kBefore));
}

}  // namespace

Metadata::Metadata() = default;
Metadata::~Metadata() = default;

bool Metadata::add_event(Bytes attr, Bytes ids) {
  if (attr.size() < PERF_ATTR_SIZE_VER0) return false;
  Event& event = events_.emplace_back(Event{.index = events_.size(), .attr = {}, .name = {}});
  memcpy(&event.attr, attr.data(), std::min(attr.size(), sizeof event.attr));

  // perf keeps the id in the same place in all of a file's samples.
  only_event_ = events_.size() == 1 ? &event : nullptr;
  if (only_event_ != nullptr) id_offset_ = id_offset_in_sample(event.attr.sample_type);
  for (Cursor in(ids); in.rest().size() >= sizeof(uint64_t);) add_id(in.u64(), &event);
  return true;
}

void Metadata::add_id(uint64_t id, const Event* event) {
  if (by_nearby_id_.empty()) first_id_ = id;
  const uint64_t slot = id - first_id_;
  if (slot >= kNearbyIds) {
    by_distant_id_[id] = event;
    return;
  }
  if (slot >= by_nearby_id_.size()) by_nearby_id_.resize(slot + 1);
  by_nearby_id_[slot] = event;
}

const Event* Metadata::event_of_distant_id(uint64_t id) const {
  if (const auto found = by_distant_id_.find(id); found != by_distant_id_.end())
    return found->second;
  // Records that perf makes up itself have id 0, and the first event's layout.
  return id == 0 && !events_.empty() ? &events_.front() : only_event_;
}

void Metadata::name_event(uint64_t id, std::string_view name) {
  if (const Event* event = event_of_id(id)) events_[event->index].name = name;
}

std::optional<uint64_t> Metadata::node_of(uint64_t address) const {
  const auto after = node_ranges.upper_bound(address);
  if (after == node_ranges.begin()) return std::nullopt;
  const auto& range = std::prev(after)->second;
  if (address >= range.end) return std::nullopt;
  return range.node;
}

std::string Metadata::pmu_of(const Event& event) const {
  const auto found = pmu_names.find(event.attr.type);
  if (found != pmu_names.end()) return found->second;
  const size_t slash = event.name.find('/');
  return slash == std::string::npos ? "" : event.name.substr(0, slash);
}

std::string Metadata::name_of(const Event& event) const {
  if (!event.name.empty()) return event.name;
  const uint32_t type = event.attr.type;
  const uint64_t config = event.attr.config;
  if (type == PERF_TYPE_HARDWARE && config < std::size(kHardwareNames))
    return kHardwareNames[config];
  if (type == PERF_TYPE_SOFTWARE && config < std::size(kSoftwareNames))
    return kSoftwareNames[config];
  if (type == PERF_TYPE_TRACEPOINT) {
    const auto known = tracepoint_names.find(config);
    return known != tracepoint_names.end() ? known->second : fmt::format("tracepoint {}", config);
  }
  const std::string pmu = pmu_of(event);
  return fmt::format("{}/config={:#x}/", pmu.empty() ? fmt::format("type {}", type) : pmu, config);
}

}  // namespace weave::perfdata
