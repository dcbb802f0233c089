// Converts a record's struct to the packed form, which user_events and the side file use.
// base/schema.h describes that form.
#pragma once

#include <cstddef>
#include <cstdint>

#include "base/schema.h"

namespace weave::emit {

// Writes at most kLargestPacked bytes to `out`, and returns how many it wrote.
size_t pack(weave_stream stream, const void* record, uint64_t emit_ts, char* out);

}  // namespace weave::emit
