#include "timeline/import_parts.h"

namespace weave::timeline {
namespace {

uint64_t number(const Json& value) { return number_in(value).value_or(0); }
uint64_t handle(const Json& value) { return number(value["handle"]); }

class Process {
 public:
  Process(const Json& root, Importer& importer)
      : root_(root),
        importer_(importer),
        emitter_{static_cast<uint32_t>(number(root["metadata"]["pid"])), 1} {
    for (const Json& agent : items_in(root["agents"])) add_agent(agent);
    for (const Json& symbol : items_in(root["kernel_symbols"])) {
      const std::string_view readable = text_in(symbol["formatted_kernel_name"]);
      kernels_[number(symbol["kernel_id"])] =
          readable.empty() ? text_in(symbol["kernel_name"]) : readable;
    }
    for (const Json& kind : items_in(root["strings"]["buffer_records"]))
      operations_.push_back(items_in(kind["operations"]));
    for (const Json& text : items_in(root["strings"]["marker_api"]))
      markers_[number(text["key"])] = text_in(text["value"]);
  }

  void read() {
    const Json records = root_["buffer_records"];
    const std::vector<Json> dispatches = items_in(records["kernel_dispatch"]);
    for (const Json& record : dispatches) add_kernel(record);
    for (const Json& record : items_in(records["memory_copy"])) add_copy(record);
    for (const char* api :
         {"hip_api", "hsa_api", "rccl_api", "rocdecode_api", "rocjpeg_api", "marker_api"}) {
      for (const Json& record : items_in(records[api])) add_call(record, api);
    }
    std::map<uint64_t, std::string_view> counters;
    for (const Json& counter : items_in(root_["counters"]))
      counters[handle(counter["id"])] = text_in(counter["name"]);
    for (const Json& collection : items_in(root_["callback_records"]["counter_collection"])) {
      if (dispatches.empty()) add_kernel(collection["dispatch_data"]);
      for (const Json& value : items_in(collection["records"])) {
        if (value["value"].is_number())
          importer_.count(counters[handle(value["counter_id"])],
                          dispatch_of(collection["dispatch_data"]),
                          value["value"].get_double().value_unsafe());
      }
    }
  }

 private:
  void add_agent(const Json& agent) {
    constexpr uint64_t kGpu = 2;
    if (number(agent["type"]) != kGpu) return;
    const auto index = static_cast<uint32_t>(number_in(agent["gpu_index"]).value_or(gpus_.size()));
    gpus_[handle(agent["id"])] = index;
    const uint64_t place = number(agent["location_id"]);
    const std::string_view product = text_in(agent["product_name"]);
    importer_.result.recording.names.add_device(
        emitter_, index,
        {place == 0 ? fmt::format("gpu {}", index)
                    : fmt::format("{:04x}:{:02x}:{:02x}.{:x}", number(agent["domain"]), place >> 8,
                                  place >> 3 & 31, place & 7),
         std::string(product.empty() ? text_in(agent["name"]) : product)});
  }

  std::string name_of(const Json& record) const {
    const uint64_t kind = number(record["kind"]), operation = number(record["operation"]);
    if (kind < operations_.size() && operation < operations_[kind].size())
      return std::string(text_in(operations_[kind][operation]));
    return fmt::format("operation {} of kind {}", operation, kind);
  }

  Operation operation_of(const Json& record, uint64_t agent) {
    return {emitter_,
            number(record["correlation_id"]["internal"]),
            number(record["start_timestamp"]),
            number(record["end_timestamp"]),
            0,
            number(record["bytes"]),
            gpus_.contains(agent) ? gpus_[agent] : static_cast<uint32_t>(agent),
            0,
            OperationKind::kKernel};
  }

  Operation dispatch_of(const Json& record) {
    Operation operation = operation_of(record, handle(record["dispatch_info"]["agent_id"]));
    operation.queue = static_cast<uint32_t>(handle(record["dispatch_info"]["queue_id"]));
    return operation;
  }

  void add_kernel(const Json& record) {
    const Operation operation = dispatch_of(record);
    if (operation.start == 0) return importer_.result.recording.lose("kernels", "no start time", 1);
    const uint64_t id = number(record["dispatch_info"]["kernel_id"]);
    kernels_.contains(id) ? importer_.kernel(operation, kernels_[id])
                          : importer_.kernel(operation, fmt::format("kernel {}", id));
  }

  void add_copy(const Json& record) {
    const uint64_t from = handle(record["src_agent_id"]);
    Operation operation =
        operation_of(record, gpus_.contains(from) ? from : handle(record["dst_agent_id"]));
    operation.kind = copy_kind_of(name_of(record));
    if (operation.start == 0) return importer_.result.recording.lose("copies", "no start time", 1);
    importer_.copy(operation);
  }

  void add_call(const Json& record, std::string_view api) {
    const Operation times = operation_of(record, 0);
    const auto tid = static_cast<uint32_t>(number(record["thread_id"]));
    const std::string name = name_of(record);
    if (api != "marker_api")
      return importer_.call({emitter_, tid, times.correlation, times.start, times.end, name});
    const auto text = markers_.find(times.correlation);
    importer_.range(
        {emitter_.pid, tid, times.start, times.end, text != markers_.end() ? text->second : name});
  }

  Json root_;
  Importer& importer_;
  Emitter emitter_;
  std::map<uint64_t, uint32_t> gpus_;
  std::map<uint64_t, std::string_view> kernels_, markers_;
  std::vector<std::vector<Json>> operations_;
};

}  // namespace

void import_rocprof_json(const Json& root, Importer& importer) {
  importer.result.format = "rocprofv3 JSON";
  importer.result.host =
      text_in(root["rocprofiler-sdk-tool"].at(0)["metadata"]["node"]["hostname"]);
  importer.set_clock(std::nullopt);
  for (const Json& process : items_in(root["rocprofiler-sdk-tool"]))
    Process(process, importer).read();
}

}  // namespace weave::timeline
