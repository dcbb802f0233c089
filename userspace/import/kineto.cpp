// The traces of PyTorch's profiler, Kineto. They are in Chrome's trace format, with times in
// microseconds, and each is of one process.
#include <fmt/core.h>

#include <cmath>
#include <set>

#include "import/formats.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

enum class Category { kOther, kKernel, kCopy, kApiCall, kRange, kFunctionCall };

struct NamedCategory {
  std::string_view name;
  Category category;
};

// The capitalised names are those of older versions of PyTorch.
constexpr NamedCategory kCategories[] = {
    {"cpu_op", Category::kFunctionCall},   {"python_function", Category::kFunctionCall},
    {"Operator", Category::kFunctionCall}, {"kernel", Category::kKernel},
    {"Kernel", Category::kKernel},         {"cuda_runtime", Category::kApiCall},
    {"cuda_driver", Category::kApiCall},   {"xpu_runtime", Category::kApiCall},
    {"Runtime", Category::kApiCall},       {"gpu_memcpy", Category::kCopy},
    {"gpu_memset", Category::kCopy},       {"Memcpy", Category::kCopy},
    {"Memset", Category::kCopy},           {"user_annotation", Category::kRange},
};

Category category_of(JsonView event) {
  // Only a "complete" event, of phase X, has both a start and a duration.
  if (event["ph"].text() != "X") return Category::kOther;
  const std::string_view name = event["cat"].text();
  for (const NamedCategory& known : kCategories) {
    if (known.name == name) return known.category;
  }
  return Category::kOther;
}

std::optional<uint64_t> to_nanoseconds(JsonView value) {
  // Below this, a start plus a duration still fits in 64 bits of nanoseconds.
  constexpr long double kMaxMicroseconds = 9e15;
  const std::optional<long double> microseconds = value.real();
  if (!microseconds || *microseconds < 0 || *microseconds >= kMaxMicroseconds) return std::nullopt;
  return std::llround(*microseconds * 1000);
}

uint32_t id_in(JsonView value, uint32_t otherwise = 0) {
  return static_cast<uint32_t>(value.number().value_or(otherwise));
}

// Device work has its device where the pid should be, so the process is taken from an API call.
timeline::Emitter find_emitter(const std::vector<JsonView>& events) {
  for (const JsonView event : events) {
    if (category_of(event) == Category::kApiCall) return {.pid = id_in(event["pid"])};
  }
  return {};
}

class KinetoReader {
 public:
  KinetoReader(timeline::Emitter emitter, Importer& importer)
      : emitter_(emitter), importer_(importer) {}

  void add_event(JsonView event) {
    const Category category = category_of(event);
    if (category == Category::kOther) return;
    const std::optional<uint64_t> start = to_nanoseconds(event["ts"]);
    const std::optional<uint64_t> duration = to_nanoseconds(event["dur"]);
    if (!start || !duration)
      return importer_.count_lost(event["cat"].text(), "no usable ts or dur");

    const timeline::Range slice = {.pid = id_in(event["pid"]),
                                   .tid = id_in(event["tid"]),
                                   .start = *start,
                                   .end = *start + *duration,
                                   .name = event["name"].text()};
    if (category == Category::kRange) {
      importer_.add_range(slice);
    } else if (category == Category::kFunctionCall) {
      importer_.add_function_call(slice);
    } else if (category == Category::kApiCall) {
      add_call(slice, event["args"]);
    } else {
      add_gpu_event(slice, event["args"], category);
    }
  }

  // Names the devices that did any work, after the trace's list of device properties.
  void add_devices(const std::vector<JsonView>& properties, const std::string& path) {
    for (const uint32_t device : devices_) {
      importer_.add_device(emitter_, device, fmt::format("device {} of {}", device, path),
                           name_of_device(properties, device));
    }
    if (devices_.empty())
      importer_.warn(path + " holds no GPU work. Profile with ProfilerActivity.CUDA.");
  }

 private:
  void add_call(const timeline::Range& slice, JsonView args) {
    importer_.add_call({.emitter = emitter_,
                        .tid = slice.tid,
                        .correlation = args["correlation"].number().value_or(0),
                        .start = slice.start,
                        .end = slice.end,
                        .name = slice.name});
  }

  void add_gpu_event(const timeline::Range& slice, JsonView args, Category category) {
    timeline::GpuEvent event = {.emitter = emitter_,
                                .correlation = args["correlation"].number().value_or(0),
                                .start = slice.start,
                                .end = slice.end,
                                .bytes = args["bytes"].number().value_or(0),
                                .agent = id_in(args["device"], slice.pid),
                                .queue = id_in(args["stream"], slice.tid)};
    devices_.insert(event.agent);
    if (category == Category::kKernel) return importer_.add_kernel(event, slice.name);
    event.kind = copy_kind_of(slice.name);
    importer_.add_copy(event);
  }

  // On ROCm, events number devices by their KFD node and the list numbers them in its own way. So a
  // device that is not listed is taken to be of the same model as the first.
  static std::string name_of_device(const std::vector<JsonView>& properties, uint32_t device) {
    if (properties.empty()) return fmt::format("device {}", device);
    for (const JsonView listed : properties) {
      if (id_in(listed["id"]) == device) return std::string(listed["name"].text());
    }
    return std::string(properties.front()["name"].text());
  }

  timeline::Emitter emitter_;
  Importer& importer_;
  std::set<uint32_t> devices_;
};

// Chrome's format is either an object that holds the events, or just their array.
bool is_kineto(JsonView root) {
  return root["traceEvents"].is_array() || root.first_item()["ph"].is_string();
}

void read_kineto(const InputFiles& input, Importer& importer) {
  const JsonView root = input.json;
  importer.begin({.host = root["host_name"].text(),
                  .rank = root["distributedInfo"]["rank"].number(),
                  .wall_offset = root["baseTimeNanoseconds"].number().value_or(0)});
  const std::vector<JsonView> events = (root.is_array() ? root : root["traceEvents"]).items();
  KinetoReader reader(find_emitter(events), importer);
  for (const JsonView event : events) reader.add_event(event);
  reader.add_devices(root["deviceProperties"].items(), input.files[0]);
}

}  // namespace

const Format kKineto = {.name = "PyTorch profiler",
                        .syntax = Syntax::kJson,
                        .matches_json = is_kineto,
                        .read = read_kineto};

}  // namespace weave::importers
