// The formats that we know and do not read.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace weave::importers {

// Says what the file is, and how to get one that we do read. `start` is its first bytes, unzipped.
std::optional<std::string> explain_other_format(const std::string& name, std::string_view start);

}  // namespace weave::importers
