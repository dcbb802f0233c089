// Adds inputs to a Trace while it is being made. It knows perf's recordings itself. Any other
// format arrives as a function that feeds events to a Sink, which is how import/ plugs in.
#pragma once

#include <functional>
#include <string>

#include "timeline/gpu_numbers.h"
#include "timeline/hosts.h"
#include "timeline/trace.h"

namespace weave::perfdata {
struct OpenPipe;
}

namespace weave::symbols {
struct Cache;
}

namespace weave::timeline {

// Whose trace an import is.
struct Worker {
  std::optional<size_t> continues = {};  // The input that has this worker's other windows.
  bool has_own_ids = false;              // Others on its host may have the same pids and tids.
};

// What the inputs so far have settled for the later ones.
struct Merge {
  Hosts hosts;
  GpuNumbers gpu_numbers = {};
  std::map<std::pair<std::string, uint32_t>, uint32_t> device_indexes = {};  // By host and number.
  std::vector<uint32_t> id_spaces = {};                                      // By input.
  std::vector<Interval> windows = {};  // The extent of each file.
};

class TraceBuilder {
 public:
  // Both throw Error.
  void add_recording(const std::string& file, const std::string& symfs, perfdata::OpenPipe* pipe,
                     symbols::Cache* cache = nullptr);
  void add_events(const std::string& file, const std::function<Recording(Sink&)>& feed,
                  const Worker& worker = {});
  size_t input_count() const { return trace_.inputs.size(); }
  Warnings& warnings() { return trace_.warnings; }
  void keep_whole_range_names() { trace_.whole_range_names = true; }

 private:
  friend class Trace;

  TraceBuilder(Trace& trace, TraceStorage& storage, TraceClock clock)
      : trace_(trace), storage_(storage), merge_{Hosts(clock)} {}
  void finish();

  Trace& trace_;
  TraceStorage& storage_;
  Merge merge_;
};

}  // namespace weave::timeline
