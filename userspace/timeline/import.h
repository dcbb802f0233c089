// The traces of other profilers: rocprofv3's CSV and JSON, and PyTorch's. Known by their content.
#pragma once

#include <functional>

#include "symbols/stacks.h"
#include "timeline/recording.h"

namespace weave::timeline {

struct Imported {
  Recording recording;
  std::string format;
  std::string host;
  std::optional<uint32_t> rank;
};

// Told before any event. `wall_offset` is the wall clock minus the trace's.
using OnClock = std::function<void(const std::string& host, std::optional<uint64_t> wall_offset)>;

bool is_import(const std::string& path);
// Throws Error.
Imported read_import(const std::string& path, Sink& sink, const OnClock& on_clock = {});

// PyTorch names a Python function "FILE(LINE): NAME".
symbols::Frame imported_frame(std::string_view name);

}  // namespace weave::timeline
