#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "perfdata/census.h"
#include "perfdata/side_file.h"
#include "timeline/clock.h"
#include "timeline/names.h"

namespace weave::timeline {

struct Pause {
  uint64_t start;
  std::optional<uint64_t> end;
};

// What is known once a whole file has been read, beside its events.
struct Recording {
  Names names;
  std::vector<Series> series;
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  std::vector<Pause> pauses;
  Clock clock;
  std::vector<std::pair<uint64_t, uint64_t>> lost_times;  // On perf's clock.
  std::unordered_map<uint32_t, uint32_t> tids;  // By the kernel's own id, where that differs.
  Warnings warnings;
  bool simulated = false;

  // Adds to the loss of that stream and cause.
  void lose(std::string_view stream, std::string_view cause, uint64_t count);

 private:
  std::map<std::pair<std::string, std::string>, size_t> loss_index_;
};

Recording read_recording(perfdata::Reader& reader, const perfdata::SideFile& side, Sink& sink);

// The same for a path, which may also be a trace of another profiler.
Recording read_any(const std::string& path, Sink& sink);

}  // namespace weave::timeline
