// A JSON value that is built up and then written as text. nlohmann/json holds the value and does
// all parsing, escaping and formatting. That library is slow to compile, so json_value.cpp is the
// only file that includes it.
#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace weave::report {

// The constructors are implicit, so that an object can be written as a list of keys and values:
//
//   Json::object({{"name", name}, {"count", 3}, {"mean", std::optional<double>()}})
//
// A value can be moved but not copied.
class Json {
 public:
  struct Member;

  Json();  // Makes null.
  Json(bool value);
  Json(int64_t value);
  Json(uint64_t value);
  Json(double value);  // NaN and the infinities are written as null.
  Json(const char* text);
  Json(std::string_view text);
  Json(const std::string& text);
  Json(const std::vector<std::string>& texts);

  template <std::integral Integer>
  Json(Integer value)
      : Json(static_cast<std::conditional_t<std::is_signed_v<Integer>, int64_t, uint64_t>>(value)) {
  }

  // An empty optional becomes null.
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  Json(Json&& other) noexcept;
  Json& operator=(Json&& other) noexcept;
  ~Json();

  // An object keeps its members in the order in which they were added.
  static Json object(std::initializer_list<Member> members = {});

  template <class... Elements>
  static Json array(Elements&&... elements) {
    Json result = empty_array();
    (result.push_back(std::forward<Elements>(elements)), ...);
    return result;
  }

  // Makes an array that holds convert(item) for each of the items.
  template <class Items, class Convert>
  static Json array_of(const Items& items, Convert convert) {
    Json result = empty_array();
    for (const auto& item : items) result.push_back(convert(item));
    return result;
  }

  // The same, but each element is turned into text at once, which takes a fraction of the memory.
  // The result can only be a member of the outermost object, and be written by indented().
  template <class Items, class Convert>
  static Json long_array_of(const Items& items, Convert convert) {
    Json result = empty_array();
    for (const auto& item : items) result.push_back_as_text(convert(item));
    return result;
  }

  // The text must be valid JSON.
  static Json parse(std::string_view text);

  // Appends to an array.
  void push_back(Json element);

  // These add members to an object. A key that is already there keeps its place.
  void set(std::string_view key, Json value);
  void set(std::initializer_list<Member> members);

  // The next three change this value and everything inside it.
  void sort_keys();
  // Replaces each string, other than a key, with what `transform` makes of it.
  void transform_strings(const std::function<std::string(std::string_view)>& transform);
  // Keeps at most limits[n] elements of an array that lies inside n other arrays. The last limit
  // also applies to any array that lies deeper.
  void truncate_arrays(std::span<const size_t> limits);

  // Both forms hold only ASCII, so they are safe to print on a terminal. Bytes that are not valid
  // UTF-8 become U+FFFD. Neither form ends in a newline.
  std::string indented() const;
  std::string compact() const;

 private:
  struct Value;

  static Json empty_array();
  void push_back_as_text(const Json& element);

  std::unique_ptr<Value> value_;
};

struct Json::Member {
  std::string_view key;
  mutable Json value;  // It is mutable so that it can be moved out of an initializer_list.
};

}  // namespace weave::report
