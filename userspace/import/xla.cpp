#include "import/xla.h"

#include <fmt/core.h>

#include "base/strings.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

// Details are written as in "kind:Unknown size:655360 dest:2".
uint64_t size_in(std::string_view details) {
  while (!details.empty()) {
    std::string_view word = take_word(details);
    const std::string_view key = take_until(word, ':');
    if (key == "size" || key == "num_bytes") return to_number(word).value_or(0);
  }
  return 0;
}

// Python's tracer writes "$train.py:12 step", where PyTorch has "train.py(12): step".
std::string python_function_name(std::string_view name) {
  name.remove_prefix(1);
  const size_t space = name.rfind(' ');
  const size_t colon = name.substr(0, space).rfind(':');
  if (space == std::string_view::npos || colon == std::string_view::npos) return std::string(name);
  return fmt::format("{}({}): {}", name.substr(0, colon), name.substr(colon + 1, space - colon - 1),
                     name.substr(space + 1));
}

// XLA names a launch after its kernel, and other calls after the runtime's function.
std::string_view call_name_of(const XlaEvent& event) {
  const bool is_api = event.name.starts_with("hip") || event.name.starts_with("cuda") ||
                      event.name.starts_with("cuGraph") || event.name.starts_with("Mem");
  return is_api || event.is_copy ? event.name : "kernel launch";
}

}  // namespace

void XlaEvent::add_stat(std::string_view stat, std::string_view text, uint64_t number) {
  if (stat == "correlation_id") {
    correlation = number;
  } else if (stat == "memcpy_details" || stat == "memset_details") {
    is_copy = true;
    bytes = size_in(text);
  } else if (stat == "cuda_graph_id") {
    graph_id = static_cast<uint32_t>(number);
  } else if (stat == "step_num") {
    is_step = true;
  }
}

std::optional<uint32_t> xla_device_of(std::string_view plane) {
  const size_t start = plane.find("/device:");
  if (start == std::string_view::npos) return std::nullopt;
  plane.remove_prefix(start);
  const std::string_view word = take_word(plane);
  return to_number<uint32_t>(word.substr(word.rfind(':') + 1));
}

bool is_xla_work(std::string_view plane, std::string_view line) {
  const bool is_tpu = plane.find("/device:TPU") != std::string_view::npos;
  return is_tpu ? line == "XLA Ops" : line.find("Stream") != std::string_view::npos;
}

bool is_xla_main_thread(std::string_view line) { return line.starts_with("python"); }

void add_xla_work(const XlaEvent& event, uint32_t pid, uint32_t device, uint32_t stream,
                  Importer& importer) {
  timeline::GpuEvent work = {.emitter = {.pid = pid},
                             .correlation = event.correlation,
                             .start = event.start,
                             .end = event.end,
                             .bytes = event.bytes,
                             .agent = device,
                             .queue = stream,
                             .graph_id = event.graph_id,
                             .in_graph = event.graph_id != 0};
  if (!event.is_copy && !event.name.starts_with("Memcpy") && !event.name.starts_with("Memset"))
    return importer.add_kernel(work, event.name);
  work.kind = copy_kind_of(event.name);
  importer.add_copy(work);
}

void add_xla_host_event(const XlaEvent& event, uint32_t pid, uint32_t tid, Importer& importer) {
  timeline::Range slice = {
      .pid = pid, .tid = tid, .start = event.start, .end = event.end, .name = event.name};
  if (event.correlation != 0) {
    importer.add_call({.emitter = {.pid = pid},
                       .tid = tid,
                       .correlation = event.correlation,
                       .start = event.start,
                       .end = event.end,
                       .name = call_name_of(event)});
  } else if (event.is_step) {
    importer.add_range(slice);
  } else if (event.name.starts_with('$')) {
    // Starting and stopping the profiler takes seconds, which would pass for the job's idle time.
    if (event.name.starts_with("$profiler.py:")) {
      if (event.name.ends_with(" start_trace")) importer.begin_run_at(event.end);
      if (event.name.ends_with(" stop_trace")) importer.end_run_at(event.start);
    }
    const std::string name = python_function_name(event.name);
    slice.name = name;
    importer.add_function_call(slice);
  } else if (event.start != event.end) {
    importer.add_operator_call(slice);
  }
}

}  // namespace weave::importers
