// Reads numbers and strings from bytes, without trusting any length that they contain.
#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

#include "base/file.h"

namespace weave::perfdata {

// Reads a T from an address of any alignment. The caller must have checked the bounds.
template <class T>
T load(const std::byte* at) {
  T value;
  memcpy(&value, at, sizeof value);
  return value;
}

// Returns the bytes as text, up to the first NUL if there is one.
inline std::string_view text_in(Bytes bytes) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  return text.substr(0, text.find('\0'));
}

// A read past the end gives zeros, and ok() is false from then on. So a parser needs to check ok()
// only at its end, and in each loop whose count came from the file.
class Cursor {
 public:
  explicit Cursor(Bytes bytes) : rest_(bytes) {}

  bool ok() const { return ok_; }
  Bytes rest() const { return rest_; }

  Bytes take(uint64_t count, size_t item_size = 1) {
    if (count > rest_.size() / item_size) {
      ok_ = false;
      rest_ = {};
      return {};
    }
    const Bytes taken = rest_.first(count * item_size);
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <class T>
  T read() {
    const Bytes bytes = take(sizeof(T));
    return bytes.empty() ? T{} : load<T>(bytes.data());
  }
  uint32_t u32() { return read<uint32_t>(); }
  uint64_t u64() { return read<uint64_t>(); }

  // Reads a string as perf's header has them: a u32 length, then padded text.
  std::string_view counted_text() { return text_in(take(u32())); }
  std::string_view terminated_text() { return text_in(take(text_in(rest_).size() + 1)); }

 private:
  Bytes rest_;
  bool ok_ = true;
};

}  // namespace weave::perfdata
