// Encodes the packets of a Perfetto trace: tracks, the events on them, and CPU samples. It knows
// the format, and perfetto.cpp decides what goes in the trace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/background.h"
#include "base/interner.h"
#include "base/new_file.h"
#include "symbols/stacks.h"

namespace weave::exporters {

// Times are in ns. Any text may hold any bytes, because the writer makes it printable.
class PerfettoWriter {
 public:
  // Neither of these ids is ever 0, so 0 can stand for none.
  using TrackId = uint64_t;
  using NameId = uint64_t;

  // Perfetto draws an arrow from the slice that starts a flow to the slice that ends it.
  struct Flows {
    std::span<const uint64_t> starting = {};
    std::span<const uint64_t> ending = {};
  };

  // Samples refer to `stacks`.
  PerfettoWriter(NewFile& file, const symbols::Stacks& stacks);
  ~PerfettoWriter();

  TrackId add_track(std::string_view name, TrackId parent = 0);
  TrackId add_process_track(uint32_t pid, std::string_view name);
  TrackId add_thread_track(uint32_t pid, uint32_t tid, std::string_view name);
  TrackId add_counter_track(std::string_view name, std::string_view unit, TrackId parent);

  // Events refer to their name by an id. Each call writes the name and gives a new id.
  NameId add_name(std::string_view name);

  // The slices on one track must nest.
  void begin_slice(TrackId track, uint64_t time, NameId name, const Flows& flows);
  void end_slice(TrackId track, uint64_t time);
  void add_instant(TrackId track, uint64_t time, NameId name);
  // The value holds from this time until the track's next value.
  void add_counter_value(TrackId track, uint64_t time, double value);
  void add_sample(uint64_t time, uint32_t pid, uint32_t tid, symbols::StackId stack);

  // Writes out the packets that are still buffered. It must be called after the last one.
  void flush();

 private:
  // Each of these writes one packet, and calls fill(message) to add the fields of the message.
  template <class Fill>
  void write_packet(Fill fill);
  template <class Fill>
  TrackId write_track_descriptor(TrackId parent, Fill fill);
  template <class Fill>
  void write_track_event(uint64_t time, bool has_name, size_t flow_count, Fill fill);

  void write_callstack(symbols::StackId stack);
  char* free_space(size_t at_least);
  void make_room(size_t at_least);
  void start_writing();

  // Packets go into one buffer while another thread writes the other to the file.
  NewFile& file_;
  std::vector<char> buffer_, buffer_being_written_;
  Background writing_;
  size_t buffered_ = 0;
  std::string packet_;  // It is a member only so that its memory is reused.

  TrackId last_track_ = 0;
  NameId last_name_ = 0;

  // A callstack, and each of its frames and their files, is written when a sample first needs it.
  const symbols::Stacks& stacks_;
  std::vector<bool> stack_is_written_, frame_is_written_;
  Interner files_;
};

}  // namespace weave::exporters
