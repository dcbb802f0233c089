// Reads any bytes as the trace of another profiler, in any format. Whatever is accepted also
// goes through the report and one of two exports.
#include "import/import.h"

#include "export/files.h"
#include "fuzz/only_error.h"
#include "report/json.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace weave;
  static const Scratch folder;
  const std::string path = folder.write("trace", {reinterpret_cast<const char*>(data), size});
  return only_error([&] {
    if (!importers::is_import(path)) return;
    const analysis::ReportOptions options = {{{path}}};
    const timeline::Trace trace = importers::open_trace(options.inputs);
    analysis::Analyses analyses(trace, options);
    report::to_json(analyses.report());
    NewFile file(folder.path() + "/out");
    if (size % 2 == 0) return exporters::write_perfetto(analyses, file);
    exporters::write_html(analyses, options, file);
  });
}
