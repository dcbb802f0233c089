// Tracepoint formats, parsed by libtraceevent from the copy in the recording.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "perfdata/cursor.h"

namespace weave::perfdata {

// Reads one field from a sample's raw data. One that the format lacks reads as 0 or "".
class Field {
 public:
  enum class Storage { kNumber, kInline, kDataLoc, kRelLoc };

  Field() = default;
  Field(size_t offset, size_t size, bool is_signed, Storage storage)
      : offset_(offset), size_(size), signed_(is_signed), storage_(storage) {}

  explicit operator bool() const { return size_ != 0; }
  bool is_number() const { return storage_ == Storage::kNumber; }
  bool is_signed() const { return signed_; }
  size_t end() const { return offset_ + size_; }

  // Sign-extended if the field is signed.
  uint64_t number(Bytes raw) const {
    if (end() > raw.size()) return 0;
    const std::byte* at = raw.data() + offset_;
    switch (size_) {
      case 8:
        return load<uint64_t>(at);
      case 4:
        return widen<int32_t>(at);
      case 2:
        return widen<int16_t>(at);
      case 1:
        return widen<int8_t>(at);
      default:
        return 0;
    }
  }
  uint32_t u32(Bytes raw) const { return static_cast<uint32_t>(number(raw)); }

  // An array's bytes, wherever it is stored.
  Bytes bytes(Bytes raw) const;
  std::string_view text(Bytes raw) const { return text_in(bytes(raw)); }

 private:
  template <class Signed>
  uint64_t widen(const std::byte* at) const {
    return signed_ ? static_cast<uint64_t>(int64_t{load<Signed>(at)})
                   : uint64_t{load<std::make_unsigned_t<Signed>>(at)};
  }

  size_t offset_ = 0;
  size_t size_ = 0;
  bool signed_ = false;
  Storage storage_ = Storage::kNumber;
};

struct Tracepoint {
  std::string system;
  std::string name;
  std::map<std::string, Field, std::less<>> fields;
  std::set<std::string> text_fields;
  size_t size = 0;  // Raw data that is shorter lacks some field.

  Field operator[](std::string_view field) const {
    const auto found = fields.find(field);
    return found == fields.end() ? Field() : found->second;
  }
};

// Adds the one whose format file this is, if it can be read.
void parse_format(const std::string& system, std::string_view format, int long_size,
                  std::map<uint64_t, Tracepoint>& all);

// By id, which is the event's config. Formats that cannot be read are left out.
std::map<uint64_t, Tracepoint> parse_tracepoints(Bytes tracing_data);

}  // namespace weave::perfdata
