#include "import/json.h"

#include <simdjson.h>

#include <bit>

#include "base/error.h"
#include "base/progress.h"
#include "base/strings.h"
#include "import/unpacked_text.h"

namespace weave::importers {

using simdjson::dom::element;

// Converts between a JsonView and the element that it holds.
struct JsonAccess {
  using Result = simdjson::simdjson_result<element>;

  static JsonView wrap(element value) {
    JsonView json;
    json.element_ = std::bit_cast<decltype(json.element_)>(value);
    return json;
  }

  static JsonView wrap(const Result& result) {
    return result.error() == simdjson::SUCCESS ? wrap(result.value_unsafe()) : JsonView();
  }

  static Result unwrap(JsonView json) {
    if (json.element_[0] == 0 && json.element_[1] == 0) return simdjson::NO_SUCH_FIELD;
    return std::bit_cast<element>(json.element_);
  }
};

JsonView JsonView::operator[](std::string_view key) const {
  return JsonAccess::wrap(JsonAccess::unwrap(*this)[key]);
}

JsonView JsonView::first_item() const { return JsonAccess::wrap(JsonAccess::unwrap(*this).at(0)); }

std::vector<JsonView> JsonView::items() const {
  std::vector<JsonView> items;
  simdjson::dom::array array;
  if (JsonAccess::unwrap(*this).get(array) != simdjson::SUCCESS) return items;
  for (const element item : array) items.push_back(JsonAccess::wrap(item));
  return items;
}

bool JsonView::is_array() const { return JsonAccess::unwrap(*this).is_array(); }
bool JsonView::is_string() const { return JsonAccess::unwrap(*this).is_string(); }

std::string_view JsonView::text() const {
  const JsonAccess::Result value = JsonAccess::unwrap(*this);
  return value.is_string() ? value.get_string().value_unsafe() : "";
}

std::optional<uint64_t> JsonView::number() const {
  const JsonAccess::Result value = JsonAccess::unwrap(*this);
  if (value.is_uint64()) return value.get_uint64().value_unsafe();
  const std::string_view words = text();
  return to_number(words.substr(words.rfind(' ') + 1));
}

std::optional<long double> JsonView::real() const {
  const JsonAccess::Result value = JsonAccess::unwrap(*this);
  if (value.is_uint64()) return value.get_uint64().value_unsafe();
  if (value.is_number()) return value.get_double().value_unsafe();
  return std::nullopt;
}

struct JsonDocument::Parser : simdjson::dom::parser {};

JsonDocument::JsonDocument(const std::string& path) : parser_(std::make_unique<Parser>()) {
  // The parser copies the strings out, so the text is not needed afterwards.
  const UnpackedText file(path, simdjson::SIMDJSON_PADDING);
  Progress::begin("parsing JSON");
  const JsonAccess::Result root =
      parser_->parse(file.text().data(), file.text().size(), /*realloc_if_needed=*/false);
  if (root.error() == simdjson::DEPTH_ERROR)
    throw Error("{} is nested too deeply to be a trace", path);
  if (root.error() == simdjson::MEMALLOC || root.error() == simdjson::CAPACITY)
    throw Error("{} is too large to parse in the memory that is allowed", path);
  if (root.error() != simdjson::SUCCESS)
    throw Error("{} is not valid JSON, and may be cut off: {}", path,
                simdjson::error_message(root.error()));
  root_ = JsonAccess::wrap(root);
}

JsonDocument::~JsonDocument() = default;

}  // namespace weave::importers
