// The records of one dump. It shares the window's blocks, which never change once they are full, so
// it is quick to take, and can be written on another thread while the recording goes on.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "flight/block.h"
#include "flight/definitions.h"
#include "flight/parser.h"
#include "flight/past.h"

namespace weave::flight {

struct Snapshot {
  using Id = std::pair<uint32_t, uint64_t>;  // A pid, and an id that the process has given.

  // Calls write(bytes) with every record that overlaps the window, and first with the older ones
  // that those need. It frees the blocks as it goes, and so can be called only once.
  void write_records(const std::function<void(std::string_view)>& write);

  uint64_t start = 0, end = 0;
  std::vector<Id> unfinished_launches;  // The caller fills this in, by correlation id.

  std::shared_ptr<const Parser> parser;
  uint64_t perf_clock_offset = 0;
  std::vector<std::string> setup;
  std::vector<Definitions::Shared> definitions;
  Past past;
  std::vector<std::shared_ptr<const Block>> blocks;
};

}  // namespace weave::flight
