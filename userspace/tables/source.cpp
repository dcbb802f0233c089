#include "tables/source.h"

#include <cstdint>

#include "base/text.h"

namespace weave::tables {

// Millions of rows share a few long names, so each name is checked only once.
std::string_view Source::as_utf8(std::string_view text) {
  if (text.empty()) return "";
  std::string_view& known = utf8_[{reinterpret_cast<uintptr_t>(text.data()), text.size()}];
  if (known.empty()) {
    const std::string valid = to_utf8(text);
    known = text;
    if (valid != text) known = escaped_.emplace_back(valid);
  }
  return known;
}

}  // namespace weave::tables
