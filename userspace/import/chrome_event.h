// What the readers of Chrome's trace format share. PyTorch and XLA both write it.
#pragma once

#include <optional>
#include <set>
#include <string_view>

#include "base/flat_map.h"
#include "base/interner.h"
#include "import/json.h"

namespace weave::importers {

class Importer;

// A pid, tid, device or stream. It may be negative, or a text such as "stream 7" or "[TP01] 100".
struct LabelledId {
  std::string_view label = {};
  uint32_t number = 0;
};

LabelledId id_in(JsonView value);

// A file that merges ranks tells them apart by labels, and may repeat their numbers. The first
// label to use a number keeps it, and the others get a free one.
class IdNumbering {
 public:
  uint32_t of(std::string_view label, uint32_t number);

 private:
  Interner labels_;
  FlatMap<std::optional<uint32_t>> ids_;
  std::set<uint32_t> taken_;
};

struct EventTime {
  uint64_t start, end;
};

// Reads "ts" and "dur", which are in microseconds. If they are unusable, the event is counted as
// lost from `stream`.
std::optional<EventTime> time_of(JsonView event, std::string_view stream, Importer& importer);

}  // namespace weave::importers
