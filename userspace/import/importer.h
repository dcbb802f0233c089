// What a format hands its events to. The Importer keeps them, in bounded memory, until the whole
// input has been read. So a format may learn things in any order, impossible times can be told from
// the rest, and several inputs can be read at once.
#pragma once

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>

#include "symbols/stacks.h"
#include "timeline/events.h"

namespace weave::timeline {
struct Recording;
}

namespace weave::importers {

struct KeptEvents;

// Where and when a trace was made, as far as it says.
struct Origin {
  std::string format = {};            // `perf weave info` shows it.
  std::string how_to_trace_gpu = {};  // The user is told this if there is no GPU work.
  std::string host = {};
  std::optional<uint32_t> rank = {}, world_size = {};
  std::optional<uint64_t> wall_offset = {};  // The wall clock minus the trace's clock.
};

// What the events of an input come to.
struct Contents {
  uint64_t first_start = 0, last_start = 0;  // Impossible times are left out of these.
  std::set<uint32_t> pids = {};
};

class Importer {
 public:
  Importer();
  ~Importer();

  Origin origin;

  // A format calls this before it adds the events of each file. Positions in it count `unit`, such
  // as "byte". It is null if they are not given.
  void begin_file(const std::string& path, const char* unit = nullptr);
  // Says where the next events are, for the message about any that is lost.
  void set_position(uint64_t position) { position_ = position; }
  uint64_t position() const { return position_; }

  // This sets the event's kind and kernel id.
  void add_kernel(timeline::GpuEvent event, std::string_view name);
  void add_copy(const timeline::GpuEvent& event);
  void add_call(const timeline::ApiCall& call);
  // A queue's agent may be wrong in `awaited`. It is looked up, since profilers do not give it.
  void add_sync(const timeline::Sync& sync);
  // A range of no length becomes a mark.
  void add_range(const timeline::Range& range);
  void add_range_bytes(const timeline::RangeBytes& size);
  // Stacks are derived from how these three nest.
  void add_function_call(const timeline::Range& call);
  void add_operator_call(const timeline::Range& call);
  void add_module_call(const timeline::Range& call);
  // Adds the value that a hardware counter had for one dispatch.
  void add_counter_value(std::string_view name, const timeline::GpuEvent& dispatch, double value);

  // The `stack_id` of a call, a sample or a switch is one of these stacks.
  symbols::Stacks& stacks();
  void add_sample(const timeline::SampleEvent& sample);
  void add_switch(const timeline::SwitchEvent& change);
  void name_thread(uint32_t tid, std::string_view name);

  // Agents of one host that have the same identity are one device. Without an identity, the device
  // is the one of that number in this input, and in no other.
  void add_device(timeline::Emitter emitter, uint32_t agent, std::string_view identity,
                  std::string_view name);
  // Gives all of an agent's work and syncs to a process, for formats that do not say whose it is.
  void set_owner(uint32_t agent, uint32_t pid);

  // Leaves out the host's time before or after this instant, which was the profiler's own.
  void begin_run_at(uint64_t time);
  void end_run_at(uint64_t time);

  // Counts one event that could not be used.
  void count_lost(std::string_view stream, std::string_view cause);
  // Says that some of the file is missing. `how` follows its name, as "is cut off" does.
  void note_cut(const std::string& how);
  // Does that for ByteSource::damage(), unless it is empty.
  void note_damage(const std::string& damage);
  // Throws Error if note_cut() has been called. Call it before refusing a file for what it lacks.
  void refuse_if_cut() const;
  void warn(const std::string& warning);

  // Call this after the format has finished. Throws Error if damage has left no event at all.
  Contents finish();
  // Gives the events to the sink. Devices without an identity are named after `worker`.
  timeline::Recording replay(timeline::Sink& sink, const std::string& worker);

 private:
  uint64_t position_ = 0;
  std::unique_ptr<KeptEvents> kept_;
};

// The kind of a copy that is described as, say, "Memcpy HtoD" or "MEMORY_COPY_HOST_TO_DEVICE".
timeline::OperationKind copy_kind_of(std::string_view description);

}  // namespace weave::importers
