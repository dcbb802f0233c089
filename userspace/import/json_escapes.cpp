// Undoes the escapes of a JSON string. It has a file of its own, since nlohmann's header is slow to
// compile.
#include <nlohmann/json.hpp>

#include "import/json.h"

namespace weave::importers {

std::string_view JsonTree::unescape(std::string_view text) const {
  const std::string quoted = '"' + std::string(text) + '"';
  const nlohmann::json parsed = nlohmann::json::parse(quoted, nullptr, /*allow_exceptions=*/false);
  return parsed.is_string() ? unescaped_.emplace_back(parsed.get<std::string>()) : text;
}

}  // namespace weave::importers
