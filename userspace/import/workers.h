// Tells whose trace each imported input is. A profiler with a schedule writes one file for each
// window of each worker, and workers in containers may all have the same pid.
#pragma once

#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "base/error.h"
#include "import/importer.h"
#include "timeline/trace_builder.h"

namespace weave::importers {

class Workers {
 public:
  struct Verdict {
    bool is_copy = false;    // It has the very events of an earlier input.
    std::string first_file;  // That of the worker's first window.
    timeline::Worker worker = {};
  };

  // `next_input` is the index that the input will get in the trace, unless it continues another.
  Verdict identify(const std::string& file, const Origin& origin, const Contents& contents,
                   size_t next_input, Warnings& warnings);

 private:
  struct Known {
    std::string first_file;
    size_t input;
    std::map<uint64_t, uint64_t>
        windows;  // The last start of each by its first, on the wall clock.
  };
  using Key = std::tuple<std::string, std::optional<uint32_t>, uint32_t>;  // Host, rank and pid.

  std::map<Key, Known> known_;
  std::set<std::pair<std::string, uint32_t>> pids_;  // With their host.
  std::map<uint32_t, std::string> file_of_rank_;
  bool has_warned_of_ranks_ = false;
};

}  // namespace weave::importers
