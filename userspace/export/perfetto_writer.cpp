#include "export/perfetto_writer.h"

#include <google/protobuf/io/coded_stream.h>

#include "base/text.h"

namespace weave::output {
namespace {

using Wire = google::protobuf::io::CodedOutputStream;

constexpr uint32_t kPacket = 1, kSequenceId = 10, kTrackEvent = 11, kSequenceFlags = 13;
constexpr uint64_t kStateCleared = 1, kNeedsState = 2;
constexpr uint32_t kType = 9, kNameIid = 10, kTrackUuid = 11;
constexpr size_t kShortValues = 6;  // So that each length fits one byte.

[[gnu::always_inline]] inline uint8_t* put(uint32_t field, uint64_t value, uint8_t* at) {
  return Wire::WriteVarint64ToArray(value, Wire::WriteTagToArray(field << 3, at));
}

uint8_t* put_fixed(uint32_t field, uint64_t value, uint8_t* at) {
  return Wire::WriteLittleEndian64ToArray(value, Wire::WriteTagToArray(field << 3 | 1, at));
}

}  // namespace

Message& Message::number(uint32_t field, uint64_t value) {
  uint8_t room[16];
  wire.append(room, put(field, value, room));
  return *this;
}

Message& Message::bytes(uint32_t field, std::string_view value) {
  uint8_t room[16];
  wire.append(room, Wire::WriteVarint64ToArray(
                        value.size(), Wire::WriteTagToArray(field << 3 | 2, room))) += value;
  return *this;
}

PerfettoWriter::PerfettoWriter(NewFile& file) : file_(file) {
  constexpr uint32_t kFirstOnSequence = 87;
  packet(Message().number(kSequenceFlags, kStateCleared).number(kFirstOnSequence, 1));
}

void PerfettoWriter::finish() {
  file_.write({reinterpret_cast<const char*>(buffer_.data()), std::exchange(used_, 0)});
}

void PerfettoWriter::packet(Message fields) {
  const std::string wire = Message().message(kPacket, fields.number(kSequenceId, 1)).wire;
  if (used_ + wire.size() > buffer_.size()) finish();
  if (wire.size() > buffer_.size()) return file_.write(wire);
  used_ += wire.copy(reinterpret_cast<char*>(&buffer_[used_]), wire.size());
}

uint64_t PerfettoWriter::track(Message descriptor, uint64_t parent) {
  descriptor.number(1, ++tracks_);
  if (parent != 0) descriptor.number(5, parent);
  packet(Message().message(kTrackDescriptor, descriptor));
  return tracks_;
}

uint64_t PerfettoWriter::event_name(std::string_view name) {
  packet(Message().message(
      kInternedData,
      Message().message(2, Message().number(1, ++names_).bytes(2, printable(name)))));
  return names_;
}

void PerfettoWriter::event(Type type, uint64_t track, uint64_t time, uint64_t name, uint32_t field,
                           std::span<const uint64_t> values) {
  if (values.size() > kShortValues) {
    Message event = Message().number(kType, type).number(kTrackUuid, track).number(kNameIid, name);
    uint8_t room[16];
    for (const uint64_t value : values) event.wire.append(room, put_fixed(field, value, room));
    return packet(Message()
                      .number(kTimestamp, time)
                      .number(kSequenceFlags, kNeedsState)
                      .message(kTrackEvent, event));
  }
  if (used_ + 256 > buffer_.size()) finish();
  uint8_t* const start = &buffer_[used_];
  start[0] = kPacket << 3 | 2;
  uint8_t* at = put(kSequenceId, 1, put(kTimestamp, time, start + 2));
  if (name != 0) at = put(kSequenceFlags, kNeedsState, at);
  uint8_t* const inner = at;
  inner[0] = kTrackEvent << 3 | 2;
  at = put(kTrackUuid, track, put(kType, type, inner + 2));
  if (name != 0) at = put(kNameIid, name, at);
  for (const uint64_t value : values) at = put_fixed(field, value, at);
  inner[1] = static_cast<uint8_t>(at - inner - 2);
  start[1] = static_cast<uint8_t>(at - start - 2);
  used_ += static_cast<size_t>(at - start);
}

}  // namespace weave::output
