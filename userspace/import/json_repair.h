// Makes sense of JSON that does not parse. PyTorch writes a name without escaping it, so quotes and
// brackets cannot be trusted there. What can is the pattern of a key: "word" and then a colon.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "import/json.h"

namespace weave::importers {

using JsonKeys = std::span<const std::string_view>;

struct JsonKey {
  std::string_view name;
  size_t end;  // Where the text goes on after the colon.
};

// The key that comes next in the text, after any white space.
std::optional<JsonKey> key_at(std::string_view text, size_t offset = 0);

// Whether what follows a ']' is what can follow an array. `rest` is the text after it.
bool can_follow_array(std::string_view rest);

// `text` starts with a damaged item of an array of objects. Returns the offset of the next item, or
// of the ']' that ends the array. An item starts with the same key as this one, or one of `keys`.
// `is_rest_of_file` says that no more text follows.
std::optional<size_t> find_end_of_item(std::string_view text, JsonKeys keys, bool is_rest_of_file);

// Reads one event of Chrome's trace format by its keys alone. Those that are not in `event_keys` go
// into "args". Returns no nodes if the text is not a whole event.
std::vector<JsonNode> repair_event(std::string_view text, JsonKeys event_keys);

}  // namespace weave::importers
