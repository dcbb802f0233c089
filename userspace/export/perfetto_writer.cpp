#include "export/perfetto_writer.h"

#include <algorithm>
#include <bit>
#include <protozero/pbf_builder.hpp>
#include <utility>

#include "base/text.h"
#include "export/in_place_encoder.h"
#include "export/perfetto_fields.h"

namespace weave::exporters {
namespace {

using namespace perfetto;

// A builder that is made from a parent writes a nested message, and ends it when it is destroyed.
// The parent cannot take another field until then.
template <class Message>
using Builder = protozero::pbf_builder<Message>;

constexpr size_t kBufferBytes = 1 << 21;
// These are upper bounds on the packet of a track event: without its flows, and for each flow.
constexpr size_t kMaxEventBytes = 128;
constexpr size_t kMaxFlowBytes = 10;

// Interned names and stacks belong to a sequence of packets. All our packets are on this one.
constexpr uint32_t kSequenceId = 1;

void add_interned_string(Builder<InternedData>& interned, InternedData table, uint64_t iid,
                         std::string_view text) {
  Builder<InternedString> string(interned, table);
  string.add_uint64(InternedString::kIid, iid);
  string.add_bytes(InternedString::kStr, printable(text));
}

// A file's path, its empty build id and its mapping all have the same iid.
void add_mapping(Builder<InternedData>& interned, uint64_t iid, std::string_view path) {
  // Perfetto puts a slash before each part of a path.
  if (path.starts_with('/')) path.remove_prefix(1);
  add_interned_string(interned, InternedData::kMappingPaths, iid, path);
  add_interned_string(interned, InternedData::kBuildIds, iid, "");
  Builder<Mapping> mapping(interned, InternedData::kMappings);
  mapping.add_uint64(Mapping::kIid, iid);
  mapping.add_uint64(Mapping::kBuildId, iid);
  mapping.add_uint64(Mapping::kPathStringIds, iid);
}

// A frame and its function's name have the same iid. Our frames have no address, so the iid stands
// in for that too, which keeps the frames of one file distinct.
void add_frame(Builder<InternedData>& interned, uint64_t iid, std::string_view function,
               uint64_t mapping_iid) {
  add_interned_string(interned, InternedData::kFunctionNames, iid, function);
  Builder<Frame> frame(interned, InternedData::kFrames);
  frame.add_uint64(Frame::kIid, iid);
  frame.add_uint64(Frame::kFunctionNameId, iid);
  frame.add_uint64(Frame::kMappingId, mapping_iid);
  frame.add_uint64(Frame::kRelPc, iid);
}

}  // namespace

template <class Fill>
void PerfettoWriter::write_packet(Fill fill) {
  packet_.clear();
  {
    Builder<Trace> trace(packet_);
    Builder<TracePacket> packet(trace, Trace::kPacket);
    fill(packet);
    packet.add_uint32(TracePacket::kTrustedPacketSequenceId, kSequenceId);
  }
  buffered_ += packet_.copy(free_space(packet_.size()), packet_.size());
}

template <class Fill>
PerfettoWriter::TrackId PerfettoWriter::write_track_descriptor(TrackId parent, Fill fill) {
  const TrackId uuid = ++last_track_;
  write_packet([&](Builder<TracePacket>& packet) {
    Builder<TrackDescriptor> track(packet, TracePacket::kTrackDescriptor);
    fill(track);
    track.add_uint64(TrackDescriptor::kUuid, uuid);
    if (parent != 0) track.add_uint64(TrackDescriptor::kParentUuid, parent);
  });
  return uuid;
}

// A trace has millions of track events, so these are encoded in place. Flattening lets the compiler
// turn each field's tag into a constant and keep the encoder in registers.
template <class Fill>
[[gnu::flatten]] void PerfettoWriter::write_track_event(uint64_t time, bool has_name,
                                                        size_t flow_count, Fill fill) {
  InPlaceEncoder encoder(free_space(kMaxEventBytes + flow_count * kMaxFlowBytes));
  encoder.add_message(Trace::kPacket, [&] {
    encoder.add_varint(TracePacket::kTimestamp, time);
    encoder.add_varint(TracePacket::kTrustedPacketSequenceId, kSequenceId);
    if (has_name) encoder.add_varint(TracePacket::kSequenceFlags, kSeqNeedsIncrementalState);
    encoder.add_message(TracePacket::kTrackEvent, [&] { fill(encoder); });
  });
  buffered_ += encoder.size();
}

PerfettoWriter::PerfettoWriter(NewFile& file, const symbols::Stacks& stacks)
    : file_(file),
      buffer_(kBufferBytes),
      stacks_(stacks),
      stack_is_written_(stacks.size()),
      frame_is_written_(stacks.frames().size()) {
  write_packet([](Builder<TracePacket>& packet) {
    packet.add_uint32(TracePacket::kSequenceFlags, kSeqIncrementalStateCleared);
    packet.add_bool(TracePacket::kFirstPacketOnSequence, true);
  });
}

PerfettoWriter::~PerfettoWriter() = default;

void PerfettoWriter::start_writing() {
  writing_.wait();
  buffer_.swap(buffer_being_written_);
  writing_.start([this, size = std::exchange(buffered_, 0)] {
    file_.write({buffer_being_written_.data(), size});
  });
}

void PerfettoWriter::flush() {
  start_writing();
  writing_.wait();
}

inline char* PerfettoWriter::free_space(size_t at_least) {
  if (buffer_.size() - buffered_ < at_least) [[unlikely]]
    make_room(at_least);
  return buffer_.data() + buffered_;
}

[[gnu::noinline]] void PerfettoWriter::make_room(size_t at_least) {
  start_writing();
  buffer_.resize(std::max({buffer_.size(), kBufferBytes, at_least}));
}

PerfettoWriter::TrackId PerfettoWriter::add_track(std::string_view name, TrackId parent) {
  return write_track_descriptor(parent, [&](Builder<TrackDescriptor>& track) {
    track.add_string(TrackDescriptor::kName, printable(name));
  });
}

PerfettoWriter::TrackId PerfettoWriter::add_process_track(uint32_t pid, std::string_view name) {
  return write_track_descriptor(0, [&](Builder<TrackDescriptor>& track) {
    Builder<ProcessDescriptor> process(track, TrackDescriptor::kProcess);
    process.add_uint32(ProcessDescriptor::kPid, pid);
    process.add_string(ProcessDescriptor::kProcessName, printable(name));
  });
}

PerfettoWriter::TrackId PerfettoWriter::add_thread_track(uint32_t pid, uint32_t tid,
                                                         std::string_view name) {
  return write_track_descriptor(0, [&](Builder<TrackDescriptor>& track) {
    Builder<ThreadDescriptor> thread(track, TrackDescriptor::kThread);
    thread.add_uint32(ThreadDescriptor::kPid, pid);
    thread.add_uint32(ThreadDescriptor::kTid, tid);
    thread.add_string(ThreadDescriptor::kThreadName, printable(name));
  });
}

PerfettoWriter::TrackId PerfettoWriter::add_counter_track(std::string_view name,
                                                          std::string_view unit, TrackId parent) {
  return write_track_descriptor(parent, [&](Builder<TrackDescriptor>& track) {
    track.add_string(TrackDescriptor::kName, printable(name));
    Builder<CounterDescriptor> counter(track, TrackDescriptor::kCounter);
    counter.add_string(CounterDescriptor::kUnitName, printable(unit));
  });
}

PerfettoWriter::NameId PerfettoWriter::add_name(std::string_view name) {
  const NameId iid = ++last_name_;
  write_packet([&](Builder<TracePacket>& packet) {
    Builder<InternedData> interned(packet, TracePacket::kInternedData);
    Builder<EventName> event_name(interned, InternedData::kEventNames);
    event_name.add_uint64(EventName::kIid, iid);
    event_name.add_string(EventName::kName, printable(name));
  });
  return iid;
}

void PerfettoWriter::begin_slice(TrackId track, uint64_t time, NameId name, const Flows& flows) {
  const size_t flow_count = flows.starting.size() + flows.ending.size();
  write_track_event(time, /*has_name=*/true, flow_count, [&](InPlaceEncoder& event) {
    event.add_varint(TrackEvent::kType, kTypeSliceBegin);
    event.add_varint(TrackEvent::kTrackUuid, track);
    event.add_varint(TrackEvent::kNameIid, name);
    for (const uint64_t id : flows.starting) event.add_fixed64(TrackEvent::kFlowIds, id);
    for (const uint64_t id : flows.ending) event.add_fixed64(TrackEvent::kTerminatingFlowIds, id);
  });
}

void PerfettoWriter::end_slice(TrackId track, uint64_t time) {
  write_track_event(time, /*has_name=*/false, 0, [&](InPlaceEncoder& event) {
    event.add_varint(TrackEvent::kType, kTypeSliceEnd);
    event.add_varint(TrackEvent::kTrackUuid, track);
  });
}

void PerfettoWriter::add_instant(TrackId track, uint64_t time, NameId name) {
  write_track_event(time, /*has_name=*/true, 0, [&](InPlaceEncoder& event) {
    event.add_varint(TrackEvent::kType, kTypeInstant);
    event.add_varint(TrackEvent::kTrackUuid, track);
    event.add_varint(TrackEvent::kNameIid, name);
  });
}

void PerfettoWriter::add_counter_value(TrackId track, uint64_t time, double value) {
  write_track_event(time, /*has_name=*/false, 0, [&](InPlaceEncoder& event) {
    event.add_varint(TrackEvent::kType, kTypeCounter);
    event.add_varint(TrackEvent::kTrackUuid, track);
    event.add_fixed64(TrackEvent::kDoubleCounterValue, std::bit_cast<uint64_t>(value));
  });
}

// Our own ids of the stack and of its frames serve as their iids.
void PerfettoWriter::write_callstack(symbols::StackId stack) {
  std::vector<uint32_t> frame_ids;  // The innermost comes first.
  for (symbols::StackId rest = stack; rest != symbols::kNoStack; rest = stacks_.caller(rest))
    frame_ids.push_back(stacks_.top_id(rest));

  write_packet([&](Builder<TracePacket>& packet) {
    Builder<InternedData> interned(packet, TracePacket::kInternedData);
    for (const uint32_t id : frame_ids) {
      if (frame_is_written_[id]) continue;
      frame_is_written_[id] = true;
      const symbols::Frame& frame = stacks_.frames()[id];
      const size_t files_written = files_.size();
      const uint64_t mapping_iid = files_.id(frame.file) + 1;
      if (mapping_iid > files_written) add_mapping(interned, mapping_iid, frame.file);
      add_frame(interned, id, frame.label(), mapping_iid);
    }
    // Perfetto wants the outermost frame first.
    Builder<Callstack> callstack(interned, InternedData::kCallstacks);
    callstack.add_uint64(Callstack::kIid, stack);
    for (auto id = frame_ids.rbegin(); id != frame_ids.rend(); ++id)
      callstack.add_uint64(Callstack::kFrameIds, *id);
  });
}

void PerfettoWriter::add_sample(uint64_t time, uint32_t pid, uint32_t tid, symbols::StackId stack) {
  if (!stack_is_written_[stack]) write_callstack(stack);
  stack_is_written_[stack] = true;
  const bool in_kernel = stacks_.top(stack).kind == symbols::Frame::Kind::kKernel;
  write_packet([&](Builder<TracePacket>& packet) {
    packet.add_uint64(TracePacket::kTimestamp, time);
    Builder<PerfSample> sample(packet, TracePacket::kPerfSample);
    sample.add_uint32(PerfSample::kPid, pid);
    sample.add_uint32(PerfSample::kTid, tid);
    sample.add_uint64(PerfSample::kCallstackIid, stack);
    sample.add_enum(PerfSample::kCpuMode, in_kernel ? kModeKernel : kModeUser);
  });
}

}  // namespace weave::exporters
