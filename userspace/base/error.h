#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <vector>

namespace weave {

// A failure that is told to the user as it stands, so it names the file, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)) {}
};

// "WHAT: " and the text for errno.
inline Error system_error(std::string_view what) { return Error("{}: {}", what, strerror(errno)); }

using Warnings = std::vector<std::string>;

}  // namespace weave
