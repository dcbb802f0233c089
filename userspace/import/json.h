// Reads JSON for the importers. It wraps simdjson, whose header is slow to compile.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave::importers {

// A view of one value in a JsonDocument. Nothing here throws: a key that is missing gives a missing
// value, and a value that is missing or of another type reads as nothing, or as empty.
class JsonView {
 public:
  JsonView operator[](std::string_view key) const;
  JsonView first_item() const;
  std::vector<JsonView> items() const;

  bool is_array() const;
  bool is_string() const;

  std::string_view text() const;
  // A whole number that is not negative. A string that ends in one also counts, as "stream 7" does.
  std::optional<uint64_t> number() const;
  // Any JSON number. A long double holds every 64-bit integer exactly.
  std::optional<long double> real() const;

 private:
  friend struct JsonAccess;

  // The bytes of a simdjson::dom::element, or all zero for a missing value.
  std::array<uintptr_t, 2> element_ = {};
};

// A whole file, parsed. It may be gzipped.
class JsonDocument {
 public:
  // Throws Error.
  explicit JsonDocument(const std::string& path);
  ~JsonDocument();

  JsonView root() const { return root_; }

 private:
  struct Parser;

  std::unique_ptr<Parser> parser_;
  JsonView root_;
};

}  // namespace weave::importers
