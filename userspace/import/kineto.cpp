#include "import/kineto.h"

#include <utility>

#include "import/importer.h"

namespace weave::importers {
namespace {

using timeline::HostMemory;
using timeline::OperationKind;
using timeline::SyncKind;

enum class Category { kOther, kOperator, kPython, kCall, kKernel, kCopy, kSync, kRange };

// What an event of each category is called if it is lost.
constexpr const char* kStreams[] = {"",        "operators", "function calls", "API calls",
                                    "kernels", "copies",    "waits",          "ranges"};

// The capitalised names are those of older versions of PyTorch.
constexpr std::pair<std::string_view, Category> kCategories[] = {
    {"cpu_op", Category::kOperator},   {"python_function", Category::kPython},
    {"kernel", Category::kKernel},     {"user_annotation", Category::kRange},
    {"Operator", Category::kOperator}, {"Runtime", Category::kCall},
    {"Kernel", Category::kKernel},     {"Memcpy", Category::kCopy},
    {"Memset", Category::kCopy},       {"mtia_ccp_events", Category::kKernel},
    {"hpu_op", Category::kOperator},   {"cuda_sync", Category::kSync},
};

// Each accelerator has categories of its own, such as xpu_runtime and privateuse1_driver.
Category category_of(std::string_view name) {
  for (const auto& [known, category] : kCategories) {
    if (known == name) return category;
  }
  if (name.ends_with("_runtime") || name.ends_with("_driver")) return Category::kCall;
  for (const std::string_view ending : {"_memcpy", "_memset", "_MEMCPY", "_MEMSET"}) {
    if (name.ends_with(ending)) return Category::kCopy;
  }
  return Category::kOther;
}

// The names are those of c10::ScalarType. Returns 0 for any other.
uint64_t size_of_type(std::string_view type) {
  constexpr std::pair<std::string_view, uint64_t> kSizes[] = {
      {"Float", 4},  {"BFloat16", 2}, {"Half", 2},   {"Double", 8},       {"Long", 8},
      {"Int", 4},    {"Short", 2},    {"Char", 1},   {"Byte", 1},         {"Bool", 1},
      {"UInt16", 2}, {"UInt32", 4},   {"UInt64", 8}, {"ComplexFloat", 8}, {"ComplexDouble", 16}};
  for (const auto& [known, size] : kSizes) {
    if (known == type) return size;
  }
  return type.starts_with("Float8") ? 1 : 0;
}

// A copy is named as in "Memcpy HtoD (Pageable -> Device)".
HostMemory host_memory_of(std::string_view copy) {
  if (copy.find("Pageable") != std::string_view::npos) return HostMemory::kPageable;
  return copy.find("Pinned") != std::string_view::npos ? HostMemory::kPinned : HostMemory::kUnknown;
}

// Events and waits are on a stream too, and are no work.
bool looks_like_work(JsonView event, std::string_view category) {
  const JsonView args = event["args"];
  return args["stream"].exists() && args["correlation"].exists() && !category.ends_with("_sync") &&
         !category.ends_with("_event") && !category.ends_with("_annotation");
}

std::optional<uint32_t> small_number_in(JsonView value) {
  const std::optional<uint64_t> number = value.number();
  return number && *number <= INT32_MAX ? std::optional<uint32_t>(*number) : std::nullopt;
}

}  // namespace

timeline::Range KinetoReader::slice_of(JsonView event, EventTime time) {
  const LabelledId pid = id_in(event["pid"]), tid = id_in(event["tid"]);
  // A thread that has only a name, such as "main", is told from others by that.
  return {
      .pid = tasks_.of(pid.label, pid.number),
      .tid = tasks_.of(tid.number == 0 && !tid.label.empty() ? tid.label : pid.label, tid.number),
      .start = time.start,
      .end = time.end,
      .name = event["name"].text()};
}

uint32_t KinetoReader::device_of(JsonView event) {
  const LabelledId pid = id_in(event["pid"]);
  return devices_.of(pid.label, small_number_in(event["args"]["device"]).value_or(pid.number));
}

void KinetoReader::add_event(JsonView event, std::string_view category_name) {
  const Category category = category_of(category_name);
  if (category == Category::kOther) {
    if (looks_like_work(event, category_name))
      importer_.count_lost("kernels", "a category that we do not know");
    return;
  }
  if (category == Category::kSync) return add_sync(event);
  const std::optional<EventTime> time =
      time_of(event, kStreams[static_cast<size_t>(category)], importer_);
  if (!time) return;
  if (category == Category::kKernel || category == Category::kCopy)
    return add_work(event, *time, category == Category::kKernel);

  const timeline::Range slice = slice_of(event, *time);
  // Older versions have no category for annotations. PyTorch's own are named as "ProfilerStep#3"
  // is.
  const bool is_old_annotation =
      category_name == "Operator" && slice.name.find('#') != std::string_view::npos;
  if (category == Category::kRange || is_old_annotation) {
    importer_.add_range(slice);
  } else if (category == Category::kOperator) {
    importer_.add_operator_call(slice);
  } else if (category == Category::kPython) {
    add_function_call(slice);
  } else {
    const uint64_t correlation = event["args"]["correlation"].number().value_or(0);
    owners_.add_call(id_in(event["pid"]).label, slice.pid, correlation, slice.start);
    importer_.add_call({.emitter = {.pid = slice.pid},
                        .tid = slice.tid,
                        .correlation = correlation,
                        .start = slice.start,
                        .end = slice.end,
                        .name = slice.name});
  }
}

void KinetoReader::add_instant(JsonView event) {
  if (event["cat"].text() != "user_annotation") return;
  const std::optional<uint64_t> time = event["ts"].thousandths();
  if (!time) return importer_.count_lost("ranges", "no usable ts");
  importer_.add_range(slice_of(event, {*time, *time}));
}

// A built-in is named as in "<built-in method to of Tensor object at 0x7f3a5c1d2e40>". With their
// addresses, there would be no end of names.
void KinetoReader::add_function_call(timeline::Range call) {
  if (call.name.starts_with("nn.Module: ")) return importer_.add_module_call(call);
  const size_t address =
      call.name.ends_with('>') ? call.name.rfind(" at 0x") : std::string_view::npos;
  if (address == std::string_view::npos) return importer_.add_function_call(call);
  const std::string name = std::string(call.name.substr(0, address)) + ">";
  call.name = name;
  importer_.add_function_call(call);
}

void KinetoReader::add_work(JsonView event, EventTime time, bool is_kernel) {
  const JsonView args = event["args"], stream = args["stream"];
  const std::string_view name = event["name"].text();
  const uint32_t graph = small_number_in(args["graph id"]).value_or(0);
  timeline::GpuEvent work = {.correlation = args["correlation"].number().value_or(0),
                             .start = time.start,
                             .end = time.end,
                             .agent = device_of(event),
                             .queue = id_in(stream.number() ? stream : event["tid"]).number,
                             .graph_id = graph,
                             .in_graph = graph != 0};
  owners_.add_work(id_in(event["pid"]).label, work.agent, work.correlation, work.start);
  if (is_kernel) {
    if (const std::optional<uint64_t> count = args["In msg nelems"].number())
      work.bytes = *count * size_of_type(args["dtype"].text());
    return importer_.add_kernel(work, name);
  }
  work.bytes = args["bytes"].number().value_or(0);
  work.kind = copy_kind_of(name);
  if (work.kind == OperationKind::kToDevice || work.kind == OperationKind::kToHost)
    work.host_memory = host_memory_of(name);
  importer_.add_copy(work);
}

void KinetoReader::add_sync(JsonView event) {
  const JsonView args = event["args"];
  const uint32_t device = device_of(event);
  const auto point_in = [&](const char* correlation, const char* stream) {
    return timeline::QueuePoint{
        .correlation = args[correlation].number().value_or(0),
        .agent = device,
        .queue = small_number_in(args[stream]).value_or(timeline::QueuePoint::kNoQueue)};
  };
  const timeline::QueuePoint own = point_in("correlation", "stream");
  const timeline::QueuePoint record =
      point_in("wait_on_cuda_event_record_corr_id", "wait_on_stream");
  const std::string_view kind = event["name"].text();
  if (kind == "Stream Wait Event") importer_.add_sync({{}, own, record, SyncKind::kQueueForEvent});
  if (kind == "Event Sync") importer_.add_sync({{}, own, record, SyncKind::kHostForEvent});
  if (kind == "Stream Sync") importer_.add_sync({{}, own, own, SyncKind::kHostForQueue});
  if (kind == "Context Sync") importer_.add_sync({{}, own, own, SyncKind::kHostForDevice});
}

void KinetoReader::read_member(const std::string& key, JsonStream& json) {
  Origin& origin = importer_.origin;
  if (key == "host_name") {
    origin.host = json.read_value().text();
  } else if (key == "baseTimeNanoseconds") {
    origin.wall_offset = json.read_value().number();
  } else if (key == "distributedInfo") {
    json.for_each_member([&](const std::string& inner_key) {
      if (inner_key == "rank") origin.rank = small_number_in(json.read_value());
      if (inner_key == "world_size") origin.world_size = small_number_in(json.read_value());
    });
  } else if (key == "deviceProperties") {
    json.for_each_item([&](JsonView device) {
      const uint32_t id = id_in(device["id"]).number;
      if (!first_listed_device_) first_listed_device_ = id;
      device_names_[id] = device["name"].text();
    });
  }
}

void KinetoReader::finish() {
  importer_.origin.how_to_trace_gpu = "Profile with ProfilerActivity.CUDA.";
  importer_.origin.format = "PyTorch profiler";
  // Without a base, times count from the epoch.
  importer_.origin.wall_offset = importer_.origin.wall_offset.value_or(0);
  for (const auto& [device, pid] : owners_.find_owners()) {
    // On ROCm, events number devices by their KFD node and the list numbers them in its own way. So
    // a device that is not listed is taken to be of the same model as the first.
    const uint32_t listed =
        device_names_.contains(device) ? device : first_listed_device_.value_or(device);
    importer_.set_owner(device, pid);
    importer_.add_device({.pid = pid}, device, "", device_names_[listed]);
  }
}

}  // namespace weave::importers
