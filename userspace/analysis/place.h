// A place in the user's program, as the report names it.
#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <tuple>

#include "symbols/stacks.h"

namespace weave::analysis {

inline constexpr const char* kUnknownFunction = "[unknown]";

struct Place {
  // Where there is no frame, this is the name of a range or of an API call.
  std::string function = kUnknownFunction;
  std::string file = {};    // The source file or, if that is unknown, the binary.
  uint32_t line = 0;        // It is 0 if unknown.
  uint32_t first_line = 0;  // See symbols::Frame.
  std::string binary = {};  // It is empty for Python.
  uint64_t offset = 0;      // Where it is in the binary, if the function is unknown.
  std::string inlined_into = {};

  static Place of(const symbols::Frame& frame) {
    const bool is_compiled =
        frame.kind == symbols::Frame::Kind::kNative && frame.file != symbols::kOperatorFile;
    return {.function = frame.label(),
            .file = frame.source_file(),
            .line = frame.line,
            .first_line = frame.first_line,
            .binary = is_compiled ? frame.file : "",
            .offset = frame.line == 0 ? frame.offset : 0,
            .inlined_into = frame.inlined_into};
  }

  // It is the same for all the lines of one function. But each line of a module's top level is a
  // task of its own, such as an import.
  std::tuple<std::string, std::string, uint32_t> function_key() const {
    return {function, file, function == "<module>" ? line : first_line};
  }

  auto operator<=>(const Place&) const = default;
};

}  // namespace weave::analysis
