#include "cli/verbs.h"
#include "export/json.h"
#include "export/mem_text.h"
#include "export/table.h"

namespace weave::cli {

int mem(const ReadOptions& options, const analysis::MemoryOptions& memory) {
  const analysis::MemoryReport result = analysis::make_memory_report(options.input, memory);
  print(options.json ? output::to_json(result) : output::to_text(result, output::terminal_width()),
        result.warnings);
  return 0;
}

}  // namespace weave::cli
