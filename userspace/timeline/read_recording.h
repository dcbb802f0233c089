// Reads one of perf's recordings, with its side file, as typed events.
#pragma once

#include <string>

#include "timeline/recording.h"

namespace weave::timeline {

// Both give the events to the sink, in the order of the file. They throw Error.
Recording read_recording(perfdata::Reader& reader, const perfdata::SideFile& side, Sink& sink);
Recording read_recording(const std::string& path, Sink& sink);

}  // namespace weave::timeline
