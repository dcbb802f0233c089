// Parses one JSON value of modest size, such as one event of a trace.
//
// No library does what traces need. Their times have more digits than a double holds, and profilers
// write them with printf: with bytes that are not UTF-8, keys without a value, and words such as
// nan. This parser accepts all of those. json_stream.h reads a whole file with it.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace weave::importers {

class JsonTree;

// A word is anything without quotes or brackets: a number, true, null, or nothing at all.
enum class JsonType : uint8_t { kWord, kString, kObject, kArray };

struct JsonNode {
  std::string_view key;
  std::string_view text;  // A string's text is without its quotes, and still has its escapes.
  uint32_t size = 1;      // The number of nodes that it and its contents take.
  JsonType type = JsonType::kWord;
  bool has_escapes = false;
};

// A view of one value in a JsonTree. Nothing here throws: a key that is missing gives a missing
// value, and a value that is missing or of another type reads as nothing, or as empty.
class JsonView {
 public:
  JsonView() = default;
  JsonView(const JsonTree* tree, const JsonNode* node) : tree_(tree), node_(node) {}

  JsonView operator[](std::string_view key) const {
    if (!is(JsonType::kObject)) return {};
    for (const JsonNode* member = node_ + 1; member < node_ + node_->size; member += member->size) {
      if (member->key == key) return {tree_, member};
    }
    return {};
  }
  std::vector<JsonView> items() const;

  bool exists() const { return node_ != nullptr; }
  bool is(JsonType type) const { return exists() && node_->type == type; }

  std::string_view text() const;
  // A word, or a string with its escapes, as the file has it.
  std::string_view raw() const { return exists() ? node_->text : ""; }

  // The numbers below may also be written as strings.

  // A whole number that is not negative. It may be hexadecimal, or end in ".0".
  std::optional<uint64_t> number() const;
  std::optional<double> real() const;
  // A thousand times a number that is not negative, worked out exactly and then rounded.
  std::optional<uint64_t> thousandths() const;

 private:
  const JsonTree* tree_ = nullptr;
  const JsonNode* node_ = nullptr;
};

// Its nodes point into the text that was parsed, and last until the next parse.
class JsonTree {
 public:
  enum class Result {
    kParsed,
    kIncomplete,  // The text ended inside the value.
    kInvalid,
    kTooLarge,
  };

  // Parses the value at the start of `text`, and removes it from `text` if it succeeds. The byte
  // after the end of the text must be readable, and zero.
  Result parse(std::string_view& text);
  // Takes nodes that were found in another way. Each comes before its contents.
  void assign(std::vector<JsonNode> nodes) { nodes_ = std::move(nodes); }

  JsonView root() const { return {this, nodes_.empty() ? nullptr : nodes_.data()}; }
  // Text with a backslash that starts no escape was never escaped, and is returned as it is.
  std::string_view unescape(std::string_view text) const;

 private:
  std::vector<JsonNode> nodes_;
  mutable std::deque<std::string> unescaped_;
};

}  // namespace weave::importers
