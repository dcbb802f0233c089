// The events of the trace.json that JAX and TensorFlow write. They have no categories: the names of
// their processes and threads, which may come anywhere in the file, say what they are.
#pragma once

#include <map>
#include <string>

#include "base/interner.h"
#include "import/json.h"
#include "import/xla.h"
#include "timeline/spill_list.h"

namespace weave::importers {

class XlaJsonReader {
 public:
  explicit XlaJsonReader(Importer& importer) : importer_(importer) {}

  void add_metadata(JsonView event);
  // Takes an event that has a start and a duration. `position` is its offset in the file.
  void add_event(JsonView event, uint64_t position);

  // Whether the names so far are those of XLA's profiler.
  bool is_xla() const;
  // Counts the events as lost, in a trace that has turned out to be PyTorch's.
  void discard();
  void finish(const std::string& path);

 private:
  struct Kept {
    XlaEvent event;  // Its name points into `names_`.
    uint64_t position;
    uint32_t plane, line;
  };

  Importer& importer_;
  Interner names_;
  timeline::SpillList<Kept, 1 << 16> events_;
  std::map<uint32_t, std::string> planes_;
  std::map<std::pair<uint32_t, uint32_t>, std::string> lines_;
};

}  // namespace weave::importers
