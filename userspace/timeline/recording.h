#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "perfdata/census.h"
#include "perfdata/side_file.h"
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
  Warnings warnings;
  bool simulated = false;

  // Adds to the loss of that stream and cause.
  void lose(std::string_view stream, std::string_view cause, uint64_t count);

 private:
  std::map<std::pair<std::string, std::string>, size_t> loss_index_;
};

Recording read_recording(perfdata::Reader& reader, Sink& sink);

}  // namespace weave::timeline
