// The class perf_weave.Table, and the trace that its objects share.
#pragma once

#include <memory>
#include <mutex>

#include "import/import.h"
#include "python/bridge.h"
#include "tables/source.h"
#include "tables/table.h"

namespace weave::python {

// It lasts for as long as its Recording, or any Table or Arrow stream that came from it.
struct OpenTrace {
  explicit OpenTrace(const timeline::TraceOptions& options)
      : trace(importers::open_trace(options)), analyses(trace, {}), source(analyses) {}

  const timeline::Trace trace;
  analysis::Analyses analyses;
  tables::Source source;
  std::mutex mutex;  // Hold it to use the source.
};

Ref make_table_type();
Ref make_table(const tables::Table& table, std::shared_ptr<OpenTrace> trace);

}  // namespace weave::python
