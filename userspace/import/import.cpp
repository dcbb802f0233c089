#include "import/import.h"

#include "import/formats.h"
#include "import/importer.h"
#include "timeline/read_recording.h"
#include "timeline/recording.h"
#include "timeline/trace_builder.h"

namespace weave::importers {

bool is_import(const std::string& path) { return has_known_format(path); }

timeline::Recording read_import(const std::string& path, timeline::Sink& sink) {
  timeline::Recording recording;
  Importer importer(recording, sink);
  recording.import_format = read_in_known_format(path, importer).name;
  return recording;
}

timeline::Recording read_any(const std::string& path, timeline::Sink& sink) {
  return is_import(path) ? read_import(path, sink) : timeline::read_recording(path, sink);
}

timeline::Trace open_trace(const timeline::TraceOptions& options) {
  return timeline::Trace([&](timeline::TraceBuilder& builder) {
    if (options.whole_range_names) builder.keep_whole_range_names();
    for (const std::string& file : options.files) {
      if (is_import(file)) {
        builder.add_events(file, [&](timeline::Sink& sink) { return read_import(file, sink); });
      } else {
        builder.add_recording(file, options.symfs);
      }
    }
  });
}

}  // namespace weave::importers
