// How failures and warnings reach the user.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <cstring>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace weave {

// The user sees an Error's message unchanged, so it should name the file, the cause and the remedy.
class Error : public std::runtime_error {
 public:
  // The arguments' types are erased at once, so each use instantiates very little.
  template <class... Args>
  explicit Error(fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::vformat(format, fmt::make_format_args(args...))) {}
};

// Makes an Error whose message is "WHAT: " and then the description of errno.
inline Error system_error(std::string_view what) { return Error("{}: {}", what, strerror(errno)); }

// Problems that do not stop a command. They are printed along with its result.
using Warnings = std::vector<std::string>;

}  // namespace weave
