#include "import/json_repair.h"

#include <algorithm>
#include <cctype>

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

// An object after a colon is a member's value, and one after a quote or bracket is inside a name.
bool can_start_item(std::string_view text, size_t offset) {
  const char before = char_before(text, offset);
  return before == ',' || before == '}' || before == '\0' || text[offset - 1] == '\n' ||
         key_at(text, offset + 1)->name == "ph";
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
      if (is_in_name && (!is_event_key || text[at] == '{' || char_before(text, at) != '"'))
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

std::optional<size_t> find_end_of_item(std::string_view text, JsonKeys keys, bool is_rest_of_file) {
  const std::optional<JsonKey> own_key = text.starts_with('{') ? key_at(text, 1) : std::nullopt;
  int open_brackets = 0;
  std::optional<size_t> possible_end;  // It is the end if a bracket in a name was never closed.
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == '[') {
      ++open_brackets;
    } else if (text[at] == ']') {
      if (char_before(text, at) == '}' && can_follow_array(text.substr(at + 1))) {
        if (open_brackets == 0) return at;
        if (!possible_end) possible_end = at;
      }
      open_brackets = std::max(open_brackets - 1, 0);
    } else if (text[at] == '{') {
      const std::optional<JsonKey> key = key_at(text, at + 1);
      const bool is_first_key =
          key && (contains(keys, key->name) || (own_key && own_key->name == key->name));
      if (is_first_key && can_start_item(text, at)) return at;
    }
  }
  return is_rest_of_file ? possible_end : std::nullopt;
}

std::vector<JsonNode> repair_event(std::string_view text, JsonKeys event_keys) {
  text = text.substr(0, text.find_last_not_of(", \t\r\n") + 1);
  // Zeros are what a crash leaves of a block. They may hide the end of one event and the start of
  // another.
  if (!text.starts_with('{') || !text.ends_with('}') ||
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
