// What is known about one input once all of it has been read. Its events are not here, because they
// went to a Sink as they were found.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "perfdata/census.h"
#include "perfdata/side_file.h"
#include "timeline/clock.h"
#include "timeline/events.h"
#include "timeline/names.h"

namespace weave::timeline {

struct Recording {
  // These are out of line, because they are slow to compile.
  Recording();
  Recording(const Recording& other);
  Recording(Recording&& other) noexcept;
  ~Recording();

  // The tid that perf's samples use for the thread that has this kernel tid.
  uint32_t tid_of(uint32_t kernel_tid) const;
  // Adds to the count in `losses` for that stream and cause.
  void lose(std::string_view stream, std::string_view cause, uint64_t count);

  std::string host;
  std::optional<uint32_t> rank, world_size;
  std::string import_format;  // It is empty for one of perf's recordings.
  std::optional<perfdata::DumpWindow> dump_window;
  std::optional<perfdata::JobEnd> job_end;
  Names names;
  std::vector<Series> series;
  std::vector<perfdata::EventCount> events;
  std::vector<perfdata::Loss> losses;
  std::vector<perfdata::Absence> absent;
  std::vector<perfdata::CountedGpu> counted_gpus;
  std::vector<Pause> pauses;
  Clock clock;
  // The start and end of each time in which perf lost records, on perf's clock.
  std::vector<std::pair<uint64_t, uint64_t>> lost_times;
  // The same for the recorder's own losses, on the clock of the job's records.
  std::vector<std::pair<uint64_t, uint64_t>> lost_boottimes;
  // It has only the threads whose two ids differ.
  std::unordered_map<uint32_t, uint32_t> tid_by_kernel_tid;
  std::map<uint32_t, std::string> thread_names;  // Only an import has its names here. By tid.
  uint64_t repeats = 0;  // The records that perf wrote twice, and that were read once.
  Warnings warnings;
  bool simulated = false;

 private:
  std::map<std::pair<std::string, std::string>, size_t> loss_index_;  // By stream and cause.
};

}  // namespace weave::timeline
