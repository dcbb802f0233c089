// Appends values to a string of bytes, in the forms that cursor.h reads.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/file.h"

namespace weave::perfdata {

inline std::string_view as_text(Bytes bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}
inline Bytes as_bytes(std::string_view text) { return std::as_bytes(std::span(text)); }

template <class T>
void put(std::string& out, const T& value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// Appends the text and a NUL, and then more NULs up to a multiple of 8 bytes.
inline void put_padded_text(std::string& out, std::string_view text) {
  out.append(text).append(8 - text.size() % 8, '\0');
}

// Appends a string as perf's header has them: a u32 length, then padded text.
inline void put_counted_text(std::string& out, std::string_view text) {
  put(out, static_cast<uint32_t>(text.size() + 8 - text.size() % 8));
  put_padded_text(out, text);
}

}  // namespace weave::perfdata
