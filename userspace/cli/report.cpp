#include "cli/verbs.h"
#include "export/json.h"
#include "export/table.h"
#include "export/text.h"

namespace weave::cli {

int report(const ReadOptions& options) {
  const analysis::Report result = analysis::make_report(options.input);
  print(options.json ? output::to_json(result)
                     : output::to_text(result, {output::terminal_width(), options.top}),
        result.warnings);
  return 0;
}

}  // namespace weave::cli
