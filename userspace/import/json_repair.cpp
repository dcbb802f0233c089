#include "import/json_repair.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "base/strings.h"

namespace weave::importers {
namespace {

constexpr std::string_view kSpace = " \t\r\n";
constexpr size_t kNowhere = std::string_view::npos;

bool contains(JsonKeys keys, std::string_view key) {
  return std::find(keys.begin(), keys.end(), key) != keys.end();
}

// The last character before `offset` that is not white space, or 0.
char char_before(std::string_view text, size_t offset) {
  const size_t found = text.substr(0, offset).find_last_not_of(kSpace);
  return found != kNowhere ? text[found] : '\0';
}

// Whether the object at `offset` is the array's next item, and not part of the damaged one. One
// that follows a colon is a member's value, and one that follows a quote or a bracket is inside a
// name.
bool starts_item(std::string_view text, size_t offset, JsonKeys event_keys) {
  const std::optional<JsonKey> key = key_at(text, offset + 1), own_key = key_at(text, 1);
  if (!key) return false;
  if (key->name == "ph") return true;
  const char before = char_before(text, offset);
  if (before != ',' && before != '}' && before != '\0' && text[offset - 1] != '\n') return false;
  const bool starts_alike = own_key && own_key->name == key->name;
  if (event_keys.empty()) return starts_alike || !own_key;
  if (!starts_alike && !contains(event_keys, key->name)) return false;
  JsonTree object;
  std::string_view rest = text.substr(offset);
  return object.parse(rest) != JsonTree::Result::kParsed || object.root()["ph"].exists();
}

struct Member {
  std::string_view key;
  std::string_view value;
  bool is_in_args;
};

JsonNode node_of(const Member& member) {
  std::string_view text = trim(member.value);
  if (!text.starts_with('"'))
    return {.key = member.key, .text = trim(text.substr(0, text.find('}')))};
  text.remove_prefix(1);
  text = text.substr(0, text.rfind('"'));
  return {.key = member.key,
          .text = text,
          .type = JsonType::kString,
          .has_escapes = text.find('\\') != kNowhere};
}

// `comma` comes before an event's key. A name may hold an object that has such a key too, and then
// that key comes again later.
bool can_end_name(std::string_view text, size_t name_start, size_t comma, std::string_view key) {
  if (text[comma] != ',' || char_before(text, comma) != '"') return false;
  const std::string_view name = text.substr(name_start, comma - name_start);
  if (std::ranges::count(name, '{') <= std::ranges::count(name, '}')) return true;
  const std::string quoted_key = '"' + std::string(key) + '"';
  return text.find(quoted_key) == text.rfind(quoted_key);
}

// A value runs until the next key. A name may hold anything, so only an event's own key ends that.
std::vector<Member> find_members(std::string_view text, JsonKeys event_keys) {
  std::vector<Member> members;
  std::vector<std::string_view> unseen(event_keys.begin(), event_keys.end());
  size_t value_start = 0;
  for (size_t at = 0; (at = text.find_first_of("{,", at)) != kNowhere; ++at) {
    const std::optional<JsonKey> key = key_at(text, at + 1);
    if (!key) continue;
    const bool is_event_key = contains(unseen, key->name);
    if (!members.empty()) {
      const bool is_in_name = members.back().key == "name" && !members.back().is_in_args;
      if (is_in_name && (!is_event_key || !can_end_name(text, value_start, at, key->name)))
        continue;
      members.back().value = text.substr(value_start, at - value_start);
    }
    std::erase(unseen, key->name);
    value_start = key->end;
    members.push_back({key->name, text.substr(value_start), !is_event_key});
    at = value_start - 1;
  }
  return members;
}

}  // namespace

std::optional<JsonKey> key_at(std::string_view text, size_t offset) {
  constexpr size_t kLongestKey = 256;
  const size_t open = text.find_first_not_of(kSpace, offset);
  if (open == kNowhere || text[open] != '"') return std::nullopt;
  const std::string_view inside = text.substr(open + 1, kLongestKey);
  const size_t length = inside.find_first_of("\"\n");
  if (length == kNowhere || inside[length] != '"') return std::nullopt;
  const size_t colon = text.find_first_not_of(kSpace, open + length + 2);
  if (colon == kNowhere || text[colon] != ':') return std::nullopt;
  return JsonKey{inside.substr(0, length), colon + 1};
}

bool can_follow_array(std::string_view rest) {
  const size_t next = rest.find_first_not_of(kSpace);
  if (next == kNowhere || std::iscntrl(static_cast<unsigned char>(rest[next])) != 0) return true;
  if (rest[next] != ',') return rest[next] == '}' || rest[next] == ']';
  const size_t after_comma = rest.find_first_not_of(kSpace, next + 1);
  return after_comma == kNowhere || rest[after_comma] == '"' || rest[after_comma] == '}';
}

// An event's name may hold what looks just like the end of the array. So that is believed only if
// no other event follows.
ItemEnd find_end_of_item(std::string_view text, size_t limit, JsonKeys event_keys,
                         std::string_view main_key) {
  std::optional<size_t> balanced_end, any_end;
  int open_brackets = 0;
  for (size_t at = 1; at < std::min(limit, text.size()); ++at) {
    if (text[at] == '[') {
      ++open_brackets;
    } else if (text[at] == ']') {
      if (char_before(text, at) == '}' && can_follow_array(text.substr(at + 1))) {
        if (open_brackets == 0 && event_keys.empty()) return {at, at};
        if (open_brackets == 0 && !balanced_end) balanced_end = at;
        if (!any_end) any_end = at;
      }
      open_brackets = std::max(open_brackets - 1, 0);
    } else if ((text[at] == '{' && starts_item(text, at, event_keys)) ||
               (text[at] == '"' && text.substr(at + 1).starts_with(main_key) && key_at(text, at))) {
      return {at, at};
    }
  }
  return {std::nullopt, balanced_end ? balanced_end : any_end};
}

std::vector<JsonNode> repair_event(std::string_view text, JsonKeys event_keys) {
  text = text.substr(0, text.find_last_not_of(", \t\r\n") + 1);
  // Zeros are what a crash leaves of a block. They may hide the end of one event and the start of
  // another.
  constexpr size_t kLongestRepairedBytes = 1 << 16;
  if (text.size() > kLongestRepairedBytes || !text.starts_with('{') || !text.ends_with('}') ||
      text.find(std::string_view("\0\0\0\0", 4)) != kNowhere)
    return {};

  const std::vector<Member> members = find_members(text, event_keys);
  std::vector<JsonNode> nodes = {{.key = {}, .text = {}, .type = JsonType::kObject}};
  for (const Member& member : members) {
    if (!member.is_in_args && member.key != "args") nodes.push_back(node_of(member));
  }
  const size_t args = nodes.size();
  nodes.push_back({.key = "args", .text = {}, .type = JsonType::kObject});
  for (const Member& member : members) {
    // A second phase or time means that two events have run together.
    if (member.is_in_args && (member.key == "ph" || member.key == "ts")) return {};
    if (member.is_in_args) nodes.push_back(node_of(member));
  }
  nodes[args].size = static_cast<uint32_t>(nodes.size() - args);
  nodes[0].size = static_cast<uint32_t>(nodes.size());
  return nodes;
}

}  // namespace weave::importers
