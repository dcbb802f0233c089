// Tells whether a recording's events really gave physical addresses, and not only zeros.
#pragma once

#include <string>

namespace weave::memory {

// Throws Error unless `path` is a recording.
bool has_any_physical_address(const std::string& path);

}  // namespace weave::memory
