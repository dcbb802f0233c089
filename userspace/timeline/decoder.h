// A Decoder turns the samples of one tracepoint into events. It is made once from the tracepoint's
// format, so that its fields are looked up by name only once.
#pragma once

#include <functional>

#include "perfdata/sample.h"
#include "perfdata/tracepoints.h"

namespace weave::timeline {

struct Recording;

using Decoder = std::function<void(const perfdata::Sample&)>;

}  // namespace weave::timeline
