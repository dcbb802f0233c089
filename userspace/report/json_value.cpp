#include "report/json_value.h"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "base/strings.h"

namespace weave::report {
namespace {

using Node = nlohmann::ordered_json;

void sort_keys_in(Node& node) {
  if (!node.is_structured()) return;
  for (Node& child : node) sort_keys_in(child);
  if (!node.is_object()) return;
  std::map<std::string_view, Node*> by_key;
  for (auto& [key, child] : node.get_ref<Node::object_t&>()) by_key.emplace(key, &child);
  Node sorted(Node::value_t::object);
  for (const auto& [key, child] : by_key) sorted[std::string(key)] = std::move(*child);
  node = std::move(sorted);
}

void transform_strings_in(Node& node,
                          const std::function<std::string(std::string_view)>& transform) {
  if (node.is_string()) {
    auto& text = node.get_ref<std::string&>();
    text = transform(text);
  } else if (node.is_structured()) {
    for (Node& child : node) transform_strings_in(child, transform);
  }
}

void truncate_arrays_in(Node& node, std::span<const size_t> limits) {
  if (!node.is_structured()) return;
  if (node.is_array()) {
    auto& elements = node.get_ref<Node::array_t&>();
    while (elements.size() > limits.front()) elements.pop_back();
    if (limits.size() > 1) limits = limits.subspan(1);
  }
  for (Node& child : node) truncate_arrays_in(child, limits);
}

std::string dump(const Node& node, int indent) {
  return node.dump(indent, ' ', /*ensure_ascii=*/true, Node::error_handler_t::replace);
}

// Indents all lines but the first. A string in JSON has no line breaks.
std::string indent(const std::string& text, const std::string& spaces) {
  return join(split(text, "\n"), "\n" + spaces);
}

void append_member_value(const Node& value, std::string& out) {
  if (!value.is_array() || value.empty() || !value.front().is_binary()) {
    out += indent(dump(value, 2), "  ");
    return;
  }
  for (const Node& element : value) {
    out += &element == &value.front() ? "[\n    " : ",\n    ";
    out.append(reinterpret_cast<const char*>(element.get_binary().data()),
               element.get_binary().size());
  }
  out += "\n  ]";
}

}  // namespace

struct Json::Value {
  Node node;
};

Json::Json() : value_(new Value()) {}
Json::Json(bool value) : Json() { value_->node = value; }
Json::Json(int64_t value) : Json() { value_->node = value; }
Json::Json(uint64_t value) : Json() { value_->node = value; }
Json::Json(double value) : Json() { value_->node = value; }
Json::Json(const char* text) : Json(std::string(text)) {}
Json::Json(std::string_view text) : Json(std::string(text)) {}
Json::Json(const std::string& text) : Json() { value_->node = text; }

Json::Json(const std::vector<std::string>& texts) : Json(empty_array()) {
  for (const std::string& text : texts) push_back(text);
}

Json::Json(Json&& other) noexcept = default;
Json& Json::operator=(Json&& other) noexcept = default;
Json::~Json() = default;

Json Json::object(std::initializer_list<Member> members) {
  Json result;
  result.value_->node = Node(Node::value_t::object);
  result.set(members);
  return result;
}

Json Json::empty_array() {
  Json result;
  result.value_->node = Node(Node::value_t::array);
  return result;
}

Json Json::parse(std::string_view text) {
  Json result;
  result.value_->node = Node::parse(text.data(), text.data() + text.size());
  return result;
}

void Json::push_back(Json element) { value_->node.push_back(std::move(element.value_->node)); }

// No other value of ours is binary, so that marks the elements that are text already.
void Json::push_back_as_text(const Json& element) {
  const std::string text = indent(dump(element.value_->node, 2), "    ");
  value_->node.push_back(Node::binary({text.begin(), text.end()}));
}

void Json::set(std::string_view key, Json value) {
  value_->node[std::string(key)] = std::move(value.value_->node);
}

void Json::set(std::initializer_list<Member> members) {
  // Growing the list would copy every member, because its keys cannot be moved.
  if (value_->node.empty() && value_->node.is_object())
    value_->node.get_ref<Node::object_t&>().reserve(2 * members.size());
  for (const Member& member : members) set(member.key, std::move(member.value));
}

void Json::sort_keys() { sort_keys_in(value_->node); }

void Json::transform_strings(const std::function<std::string(std::string_view)>& transform) {
  transform_strings_in(value_->node, transform);
}

void Json::truncate_arrays(std::span<const size_t> limits) {
  truncate_arrays_in(value_->node, limits);
}

std::string Json::indented() const {
  const Node& root = value_->node;
  if (!root.is_object() || root.empty()) return dump(root, 2);
  std::string out;
  for (const auto& [key, value] : root.get_ref<const Node::object_t&>()) {
    out += (out.empty() ? "{\n  " : ",\n  ") + dump(key, -1) + ": ";
    append_member_value(value, out);
  }
  out += "\n}";
  return out;
}

std::string Json::compact() const { return dump(value_->node, -1); }

}  // namespace weave::report
