#include "base/step_names.h"

#include <cctype>

namespace weave {

std::string without_number(std::string_view name) {
  const size_t last = name.find_last_not_of("0123456789");
  if (last == std::string_view::npos || last + 1 == name.size()) return std::string(name);
  const size_t end = name.find_last_not_of(" _-#:=./", last);
  return std::string(end == std::string_view::npos ? name : name.substr(0, end + 1));
}

bool is_named_as_step(std::string_view name) {
  std::string bare = without_number(name);
  for (char& letter : bare)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  // An optimizer's step is only a part of the loop's.
  if (bare.find("optim") != std::string::npos) return false;
  return bare.ends_with("step") || bare.ends_with("iter") || bare.ends_with("iteration") ||
         bare == "batch";
}

bool is_range_of_a_library(std::string_view name) {
  return name.find("::") != std::string_view::npos || name.starts_with("nccl");
}

}  // namespace weave
