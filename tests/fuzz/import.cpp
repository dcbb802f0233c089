// Any bytes as another profiler's trace: JSON, CSV or gzip. It also goes through the exports.
#include "timeline/import.h"

#include "export/files.h"
#include "export/json.h"
#include "fuzz/only_error.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  const std::string path = folder.write("trace", {reinterpret_cast<const char*>(data), size});
  return only_error([&] {
    if (!timeline::is_import(path)) return;
    const analysis::ReportOptions options = {{{path}}};
    output::to_json(analysis::make_report(options));
    const timeline::Trace trace(options.inputs);
    analysis::Analyses analyses(trace, options);
    NewFile file(folder.path() + "/out");
    if (size % 2 == 0) return output::write_perfetto(analyses, file);
    output::write_html(analyses, file);
  });
}
