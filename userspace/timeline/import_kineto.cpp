// PyTorch's profiler writes Chrome's trace format, in microseconds.
#include <cmath>

#include "timeline/import_parts.h"

namespace weave::timeline {
namespace {

enum class Category { kOther, kKernel, kCopy, kCall, kRange, kFrame };

Category category_of(const Json& event) {
  using enum Category;
  static const std::map<std::string_view, Category> kAll = {
      {"kernel", kKernel},     {"Kernel", kKernel},         {"gpu_memcpy", kCopy},
      {"gpu_memset", kCopy},   {"Memcpy", kCopy},           {"Memset", kCopy},
      {"cuda_runtime", kCall}, {"cuda_driver", kCall},      {"Runtime", kCall},
      {"xpu_runtime", kCall},  {"user_annotation", kRange}, {"cpu_op", kFrame},
      {"Operator", kFrame},    {"python_function", kFrame}};
  const auto found = kAll.find(text_in(event["cat"]));
  return found == kAll.end() || text_in(event["ph"]) != "X" ? kOther : found->second;
}

std::optional<uint64_t> nanoseconds(const Json& value) {
  constexpr long double kLimit = 9e15;
  const long double micro = value.is_uint64() ? value.get_uint64().value_unsafe()
                            : value.is_number()
                                ? static_cast<long double>(value.get_double().value_unsafe())
                                : -1;
  return micro >= 0 && micro < kLimit ? std::optional<uint64_t>(std::llround(micro * 1000))
                                      : std::nullopt;
}

uint32_t id_in(const Json& value) { return static_cast<uint32_t>(number_in(value).value_or(0)); }

}  // namespace

void import_kineto(const Json& root, const std::string& path, Importer& importer) {
  Imported& result = importer.result;
  result.format = "PyTorch profiler";
  result.host = text_in(root["host_name"]);
  if (const auto rank = number_in(root["distributedInfo"]["rank"])) result.rank = *rank;
  importer.set_clock(number_in(root["baseTimeNanoseconds"]).value_or(0));

  // Device work has its device in place of a pid, and a trace is of one process.
  const std::vector<Json> events = items_in(root.is_array() ? root : root["traceEvents"]);
  const auto first_call = std::ranges::find(events, Category::kCall, category_of);
  const Emitter emitter = {first_call == events.end() ? 0 : id_in((*first_call)["pid"]), 0};
  std::set<uint32_t> devices;
  for (const Json& event : events) {
    const Category category = category_of(event);
    if (category == Category::kOther) continue;
    const auto start = nanoseconds(event["ts"]);
    const auto length = nanoseconds(event["dur"]);
    if (!start || !length) {
      result.recording.lose(text_in(event["cat"]), "no usable ts or dur", 1);
      continue;
    }
    const Json args = event["args"];
    const std::string_view name = text_in(event["name"]);
    const uint64_t correlation = number_in(args["correlation"]).value_or(0);
    const Range span = {id_in(event["pid"]), id_in(event["tid"]), *start, *start + *length, name};
    if (category == Category::kRange) {
      importer.range(span);
    } else if (category == Category::kFrame) {
      importer.sink.frame(span);
    } else if (category == Category::kCall) {
      importer.call({emitter, span.tid, correlation, span.start, span.end, name});
    } else {
      const auto device = static_cast<uint32_t>(number_in(args["device"]).value_or(span.pid));
      const Operation operation = {
          emitter,
          correlation,
          span.start,
          span.end,
          0,
          number_in(args["bytes"]).value_or(0),
          device,
          static_cast<uint32_t>(number_in(args["stream"]).value_or(span.tid)),
          copy_kind_of(name)};
      devices.insert(device);
      category == Category::kKernel ? importer.kernel(operation, name) : importer.copy(operation);
    }
  }

  // On ROCm the numbers are KFD's nodes, and the list of properties has its own.
  const std::vector<Json> properties = items_in(root["deviceProperties"]);
  for (const uint32_t device : devices) {
    auto listed =
        std::ranges::find(properties, device, [](const Json& item) { return id_in(item["id"]); });
    if (listed == properties.end()) listed = properties.begin();
    result.recording.names.add_device(
        emitter, device,
        {fmt::format("device {} of {}", device, path),
         listed == properties.end() ? fmt::format("device {}", device)
                                    : std::string(text_in((*listed)["name"]))});
  }
  if (devices.empty())
    result.recording.warnings.push_back(path +
                                        " holds no GPU work. Profile with ProfilerActivity.CUDA.");
}

}  // namespace weave::timeline
