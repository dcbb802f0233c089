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

// Offsets at which a damaged item of an array may end.
struct ItemEnd {
  std::optional<size_t> certain;
  std::optional<size_t> likely;  // It is the end if nothing certain turns up further on.
};

// `text` starts with the item, and is followed by a zero byte. Looks in its first `limit` bytes for
// the next item, for the ']' that ends the array, or for the key `main_key`. `event_keys` is empty
// unless the items are events of Chrome's trace format.
ItemEnd find_end_of_item(std::string_view text, size_t limit, JsonKeys event_keys,
                         std::string_view main_key);

// Reads one event of Chrome's trace format by its keys alone. Those that are not in `event_keys` go
// into "args". Returns no nodes if the text is not a whole event.
std::vector<JsonNode> repair_event(std::string_view text, JsonKeys event_keys);

}  // namespace weave::importers
