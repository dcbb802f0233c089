// Tracepoint formats, parsed by libtraceevent from the copy in the recording.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "perfdata/cursor.h"

namespace weave::perfdata {

// Reads one field from a sample's raw data. A field that the format lacks reads as 0 or "".
class Field {
 public:
  enum class Storage {
    kNumber,
    kInline,   // The field is itself an array.
    kDataLoc,  // The field has an array's length, and its offset from the start of the data.
    kRelLoc,   // The same, but the offset is from the end of the field.
  };

  Field() = default;
  Field(size_t offset, size_t size, bool is_signed, Storage storage);

  explicit operator bool() const { return size_ != 0; }
  bool is_number() const { return storage_ == Storage::kNumber; }
  bool is_signed() const { return signed_; }
  size_t end() const { return offset_ + size_; }

  // A signed field is sign-extended.
  uint64_t number(Bytes raw) const {
    // This runs for each field of each sample. Loading a whole word needs no branch on the size.
    const uint64_t word = offset_ + sizeof(uint64_t) <= raw.size()
                              ? load<uint64_t>(raw.data() + offset_)
                              : word_near_end(raw);
    return ((word & mask_) ^ sign_bit_) - sign_bit_;
  }
  uint32_t u32(Bytes raw) const { return static_cast<uint32_t>(number(raw)); }

  // Returns an array's bytes, wherever it is stored.
  Bytes bytes(Bytes raw) const {
    if (end() > raw.size()) return {};
    if (storage_ == Storage::kNumber || storage_ == Storage::kInline)
      return raw.subspan(offset_, size_);
    const uint32_t location = u32(raw);
    const size_t start = (location & 0xffff) + (storage_ == Storage::kRelLoc ? end() : 0);
    const size_t length = location >> 16;
    return start + length > raw.size() ? Bytes() : raw.subspan(start, length);
  }
  std::string_view text(Bytes raw) const { return text_in(bytes(raw)); }

 private:
  uint64_t word_near_end(Bytes raw) const;

  size_t offset_ = 0;
  size_t size_ = 0;
  uint64_t mask_ = 0;      // It is 0 unless the field has the size of a number.
  uint64_t sign_bit_ = 0;  // It is 0 unless that number is signed.
  bool signed_ = false;
  Storage storage_ = Storage::kNumber;
};

struct Tracepoint {
  std::string system;
  std::string name;
  std::map<std::string, Field, std::less<>> fields;
  std::set<std::string> text_fields;
  size_t size = 0;  // Raw data that is shorter lacks some field.

  // This searches by name, so look each field up once and not for each sample.
  Field operator[](std::string_view field) const;
};

// Parses the text of a format file from tracefs, and adds its tracepoint to `all` under its id. A
// format that cannot be read adds nothing.
void parse_format(const std::string& system, std::string_view format, int long_size,
                  std::map<uint64_t, Tracepoint>& all);

// Returns the tracepoints by id, which is an event's config. Formats that cannot be read are left
// out.
std::map<uint64_t, Tracepoint> parse_tracepoints(Bytes tracing_data);

struct FormatFile {
  std::string system;
  std::string text;
};

// Returns the tracing data with these formats added. It may be empty to begin with. Throws Error.
std::string add_tracepoints(std::string tracing_data, std::span<const FormatFile> formats);

}  // namespace weave::perfdata
