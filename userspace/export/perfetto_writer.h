// Perfetto's packets, written straight to the wire format: there are millions, and each is tiny.
#pragma once

#include <vector>

#include "base/new_file.h"

namespace weave::output {

// A message that is rare enough to be built as a string.
class Message {
 public:
  Message& number(uint32_t field, uint64_t value);
  Message& bytes(uint32_t field, std::string_view value);
  Message& message(uint32_t field, const Message& inner) { return bytes(field, inner.wire); }

  std::string wire;
};

class PerfettoWriter {
 public:
  enum Type : uint8_t { kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4 };
  // Fields of a TracePacket, and of a TrackEvent.
  static constexpr uint32_t kTimestamp = 8, kInternedData = 12, kTrackDescriptor = 60,
                            kPerfSample = 66;
  static constexpr uint32_t kFlow = 47, kFlowEnd = 48, kDoubleValue = 44;

  explicit PerfettoWriter(NewFile& file);

  void packet(Message fields);
  // Returns its uuid.
  uint64_t track(Message descriptor, uint64_t parent = 0);
  // Returns its iid.
  uint64_t event_name(std::string_view name);

  // `values` are those of the fixed64 field `field`.
  void event(Type type, uint64_t track, uint64_t time, uint64_t name = 0, uint32_t field = 0,
             std::span<const uint64_t> values = {});
  void finish();

 private:
  NewFile& file_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(1 << 18);
  size_t used_ = 0;
  uint64_t tracks_ = 0, names_ = 0;
};

}  // namespace weave::output
