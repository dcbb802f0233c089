// Files in Chrome's trace format: either an object that holds the events, or just their array. This
// hands each event to the reader of the profiler that wrote it.
#include <utility>

#include "base/saved_text.h"
#include "base/strings.h"
#include "import/formats.h"
#include "import/importer.h"
#include "import/json_stream.h"
#include "import/kineto.h"
#include "import/xla_json.h"

namespace weave::importers {
namespace {

constexpr std::string_view kEventsKey = "traceEvents";
constexpr std::string_view kEventKeys[] = {"ph", "cat", "name", "pid", "tid", "ts", "dur", "args"};

class ChromeTraceReader {
 public:
  ChromeTraceReader(const TraceFile& file, Importer& importer)
      : name_(file.name), importer_(importer), json_(file.open(), importer, kEventsKey) {}

  void read() {
    if (json_.is_at_array()) {
      read_events();
    } else {
      json_.for_each_root_member([&](const std::string& key) { read_member(key); });
    }
    json_.finish();
    if (!is_trace_) importer_.refuse_if_cut();
    if (!is_trace_)
      throw Error("{} is not a perf.data file, nor a trace in JSON: {}", name_, why_no_trace_);
    if (xla_.is_xla() && !has_categories_) return xla_.finish(name_);
    xla_.discard();
    kineto_.finish();
  }

 private:
  void read_member(const std::string& key) {
    if (key == kEventsKey && json_.is_at_array()) {
      if (std::exchange(has_events_key_, true))
        throw Error("{} has several traces, one after another. Name each file by itself.", name_);
      is_trace_ = true;
      return read_events();
    }
    // Damage has seemed to end the array of events, and here is more of it.
    if (key == "ph" && has_events_key_)
      return json_.for_each_further_item([&](JsonView event) { add_event(event); }, kEventKeys);
    if (key == "nodes") why_no_trace_ = "it may be PyTorch's execution trace, which has no times";
    if (key == "globalTid" || key == "CudaEvent")
      why_no_trace_ = "if Nsight Systems wrote it, use 'nsys export --type sqlite'";
    kineto_.read_member(key, json_);
  }

  void read_events() {
    json_.for_each_item([&](JsonView event) { add_event(event); }, kEventKeys);
  }

  void add_event(JsonView event) {
    const std::string_view phase = event["ph"].text();
    is_trace_ = is_trace_ || !phase.empty();
    if (phase == "M") return xla_.add_metadata(event);
    if (phase == "i" || phase == "I") return kineto_.add_instant(event);
    // Only a "complete" event has both a start and a duration.
    if (phase != "X") {
      if (phase == "B") importer_.count_lost("events", "a begin and an end, which we do not pair");
      if (phase.size() != 1 && event["ts"].exists()) importer_.count_lost("events", "no usable ph");
      return;
    }
    if (const std::string_view category = event["cat"].text(); !category.empty()) {
      has_categories_ = has_categories_ || !xla_.is_xla();
      return kineto_.add_event(event, category);
    }
    if (const std::string_view pid = event["pid"].text();
        pid == "CPU functions" || pid == "CUDA functions") {
      throw Error(
          "{} is from PyTorch's legacy autograd profiler, which does not time kernels. "
          "Profile with torch.profiler.",
          name_);
    }
    xla_.add_event(event, importer_.position());
  }

  const std::string& name_;
  Importer& importer_;
  JsonStream json_;
  KinetoReader kineto_{importer_};
  XlaJsonReader xla_{importer_};
  bool has_events_key_ = false;
  bool is_trace_ = false;
  bool has_categories_ = false;
  const char* why_no_trace_ = "it has no traceEvents";
};

// "traceEvents" may come after any amount of other members, so all JSON is a candidate.
bool is_json(std::string_view start) {
  const std::string text = to_plain_text(start);
  const std::string_view trimmed = trim(text);
  if (!trimmed.starts_with('{') && !trimmed.starts_with('[')) return false;
  // A log or a title may start with a bracket too.
  const std::string_view inside = trim(trimmed.substr(1));
  return inside.empty() || inside.find_first_of("\"{}[],") == 0;
}

void read_chrome_trace(std::span<const TraceFile> files, Importer& importer) {
  ChromeTraceReader(files[0], importer).read();
}

}  // namespace

const Format kChromeTrace = {.matches = is_json, .read = read_chrome_trace};

}  // namespace weave::importers
