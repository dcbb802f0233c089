// The events of one input, between their being read and their being added to a trace.
#pragma once

#include <deque>
#include <map>
#include <string>

#include "base/flat_map.h"
#include "base/interner.h"
#include "import/time_bounds.h"
#include "symbols/stacks.h"
#include "timeline/recording.h"
#include "timeline/spill_list.h"

namespace weave::importers {

// Several inputs are read at once, so each may keep only a little in memory.
template <class T>
using EventList = timeline::SpillList<T, 1 << 16>;

enum class SliceKind : uint8_t { kCall, kRange, kFunctionCall, kOperatorCall, kModuleCall };

// Where an event was read.
struct Position {
  uint64_t offset : 44;
  uint64_t file : 20;
};

struct KeptSlice {
  uint64_t start = 0, end = 0, correlation = 0;
  Position position = {};
  timeline::Emitter emitter = {};
  uint32_t tid = 0, name = 0, stack_id = 0;
  SliceKind kind = SliceKind::kCall;
};

template <class Event>
struct Kept {
  Event event;
  Position position;
};

inline const char* stream_of(SliceKind kind) {
  constexpr const char* kStreams[] = {"API calls", "ranges", "function calls", "operators",
                                      "modules"};
  return kStreams[static_cast<size_t>(kind)];
}

inline const char* stream_of(const timeline::GpuEvent& event) {
  return event.kind == timeline::OperationKind::kKernel ? "kernels" : "copies";
}

// One of the files of an input.
struct KeptFile {
  std::string path;
  const char* unit;
  TimeBounds bounds = {};
};

struct Lost {
  uint64_t count = 0;
  Position first = {};
};

struct KeptEvents {
  void lose(std::string_view stream, std::string_view cause, Position position) {
    Lost& lost = losses[{std::string(stream), std::string(cause)}];
    if (lost.count++ == 0) lost.first = position;
  }

  timeline::Recording recording;
  std::deque<KeptFile> files;
  Interner names, series;
  symbols::Stacks stacks;
  uint64_t event_count = 0;
  bool has_gpu_work = false;
  std::optional<uint64_t> first_call_start;
  FlatMap<bool> pids;
  std::string first_cut;
  uint64_t run_start = 0, run_end = UINT64_MAX;

  EventList<Kept<timeline::GpuEvent>> gpu_events;
  EventList<KeptSlice> slices;
  EventList<timeline::Sync> syncs;
  EventList<timeline::RangeBytes> range_bytes;
  EventList<Kept<timeline::CounterPoint>> points;
  EventList<Kept<timeline::SampleEvent>> samples;
  EventList<Kept<timeline::SwitchEvent>> switches;

  std::map<std::pair<timeline::Emitter, uint32_t>, timeline::DeviceIdentity> devices;
  std::map<uint32_t, uint32_t> owners;                         // A pid for each agent.
  std::map<std::pair<std::string, std::string>, Lost> losses;  // By stream and cause.
};

// Gives the sink all events whose times are possible, and completes `kept.recording`. Devices
// without an identity are named after `worker`.
void replay(KeptEvents& kept, timeline::Sink& sink, const std::string& worker);

}  // namespace weave::importers
