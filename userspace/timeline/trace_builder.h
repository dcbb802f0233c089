// Adds inputs to a Trace while it is being made. It knows perf's recordings itself. Any other
// format arrives as a function that feeds events to a Sink, which is how import/ plugs in.
#pragma once

#include <functional>
#include <string>

#include "timeline/gpu_numbers.h"
#include "timeline/hosts.h"
#include "timeline/trace.h"

namespace weave::timeline {

class TraceBuilder {
 public:
  // Both throw Error.
  void add_recording(const std::string& file, const std::string& symfs);
  void add_events(const std::string& file, const std::function<Recording(Sink&)>& feed);
  void keep_whole_range_names() { trace_.whole_range_names = true; }

 private:
  friend class Trace;

  TraceBuilder(Trace& trace, TraceStorage& storage) : trace_(trace), storage_(storage) {}

  Trace& trace_;
  TraceStorage& storage_;
  Hosts hosts_;
  GpuNumbers gpu_numbers_;
};

}  // namespace weave::timeline
