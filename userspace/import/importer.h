// What a format hands its events to. The Importer numbers kernels and counters, and counts as lost
// any event that ends before it starts, so that no format has to.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "timeline/events.h"

namespace weave::timeline {
struct Recording;
}

namespace weave::importers {

// Where and when a trace was made, as far as it says.
struct Origin {
  std::string_view host = {};
  std::optional<uint32_t> rank = {};
  std::optional<uint64_t> wall_offset = {};  // The wall clock minus the trace's clock.
};

class Importer {
 public:
  Importer(timeline::Recording& recording, timeline::Sink& sink);
  ~Importer();

  // A format calls this once, before it adds any event.
  void begin(const Origin& origin);

  // This sets the event's kind and kernel id.
  void add_kernel(timeline::GpuEvent event, std::string_view name);
  void add_copy(const timeline::GpuEvent& event);
  void add_call(const timeline::ApiCall& call);
  // A range of no length becomes a mark.
  void add_range(const timeline::Range& range);
  // Stacks are derived from how these nest.
  void add_function_call(const timeline::Range& call);
  // Adds the value that a hardware counter had for one dispatch.
  void add_counter_value(std::string_view name, const timeline::GpuEvent& dispatch, double value);
  // Agents of one host that have the same identity are one device.
  void add_device(timeline::Emitter emitter, uint32_t agent, std::string_view identity,
                  std::string_view name);

  // Counts one event that could not be used.
  void count_lost(std::string_view stream, std::string_view cause);
  void warn(const std::string& warning);

 private:
  struct Ids;

  bool check_times(uint64_t start, uint64_t end, std::string_view stream);

  timeline::Recording& recording_;
  timeline::Sink& sink_;
  std::unique_ptr<Ids> ids_;
};

// The kind of a copy that is described as, say, "Memcpy HtoD" or "MEMORY_COPY_HOST_TO_DEVICE".
timeline::OperationKind copy_kind_of(std::string_view description);

}  // namespace weave::importers
