// The output of `rocprofv3 --output-format json`. It has an object for each process, in which
// records refer by number to tables of agents, kernels and names.
#include <fmt/core.h>

#include <map>

#include "import/formats.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;

constexpr std::string_view kProcessesKey = "rocprofiler-sdk-tool";

uint64_t number_in(JsonView value) { return value.number().value_or(0); }
// rocprofiler-sdk wraps each id in a struct.
uint64_t handle_in(JsonView value) { return number_in(value["handle"]); }

// An agent's PCI address, or an empty string if it gives none.
std::string pci_address_of(JsonView agent) {
  const uint64_t location = number_in(agent["location_id"]);
  if (location == 0) return "";
  const uint64_t bus = location >> 8, device = location >> 3 & 31, function = location & 7;
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", number_in(agent["domain"]), bus, device,
                     function);
}

class ProcessReader {
 public:
  ProcessReader(JsonView process, Importer& importer)
      : process_(process),
        importer_(importer),
        emitter_{static_cast<uint32_t>(number_in(process["metadata"]["pid"])),
                 timeline::StreamFamily::kAmd} {}

  void read() {
    read_tables();
    const JsonView records = process_["buffer_records"];
    const std::vector<JsonView> dispatches = records["kernel_dispatch"].items();
    for (const JsonView record : dispatches) add_kernel(record);
    for (const JsonView record : records["memory_copy"].items()) add_copy(record);
    for (const char* api : {"hip_api", "hsa_api", "rccl_api", "rocdecode_api", "rocjpeg_api"}) {
      for (const JsonView record : records[api].items()) add_call(record);
    }
    for (const JsonView record : records["marker_api"].items()) add_marker(record);
    for (const JsonView collection : process_["callback_records"]["counter_collection"].items()) {
      // A run that only collects counters has its dispatches nowhere else.
      if (dispatches.empty()) add_kernel(collection["dispatch_data"]);
      add_counter_values(collection);
    }
  }

 private:
  using NameTable = std::map<uint64_t, std::string_view>;

  void read_tables() {
    for (const JsonView agent : process_["agents"].items()) add_agent(agent);
    for (const JsonView symbol : process_["kernel_symbols"].items()) {
      const std::string_view demangled = symbol["formatted_kernel_name"].text();
      kernel_names_[number_in(symbol["kernel_id"])] =
          demangled.empty() ? symbol["kernel_name"].text() : demangled;
    }
    for (const JsonView kind : process_["strings"]["buffer_records"].items())
      operation_names_.push_back(kind["operations"].items());
    for (const JsonView marker : process_["strings"]["marker_api"].items())
      marker_texts_[number_in(marker["key"])] = marker["value"].text();
    for (const JsonView counter : process_["counters"].items())
      counter_names_[handle_in(counter["id"])] = counter["name"].text();
  }

  void add_agent(JsonView agent) {
    constexpr uint64_t kGpuType = 2;
    if (number_in(agent["type"]) != kGpuType) return;
    const auto index =
        static_cast<uint32_t>(agent["gpu_index"].number().value_or(gpu_indexes_.size()));
    gpu_indexes_[handle_in(agent["id"])] = index;
    const std::string address = pci_address_of(agent);
    const std::string_view product = agent["product_name"].text();
    importer_.add_device(emitter_, index, address.empty() ? fmt::format("gpu {}", index) : address,
                         product.empty() ? agent["name"].text() : product);
  }

  std::string operation_name_of(JsonView record) const {
    const uint64_t kind = number_in(record["kind"]);
    const uint64_t operation = number_in(record["operation"]);
    if (kind < operation_names_.size() && operation < operation_names_[kind].size())
      return std::string(operation_names_[kind][operation].text());
    return fmt::format("operation {} of kind {}", operation, kind);
  }

  static uint64_t correlation_of(JsonView record) {
    return number_in(record["correlation_id"]["internal"]);
  }

  GpuEvent gpu_event_of(JsonView record, uint64_t agent_handle) const {
    const auto gpu = gpu_indexes_.find(agent_handle);
    return {.emitter = emitter_,
            .correlation = correlation_of(record),
            .start = number_in(record["start_timestamp"]),
            .end = number_in(record["end_timestamp"]),
            .bytes = number_in(record["bytes"]),
            .agent = gpu != gpu_indexes_.end() ? gpu->second : static_cast<uint32_t>(agent_handle)};
  }

  GpuEvent dispatch_of(JsonView record) const {
    const JsonView info = record["dispatch_info"];
    GpuEvent event = gpu_event_of(record, handle_in(info["agent_id"]));
    event.queue = static_cast<uint32_t>(handle_in(info["queue_id"]));
    return event;
  }

  void add_kernel(JsonView record) {
    const GpuEvent event = dispatch_of(record);
    if (event.start == 0) return importer_.count_lost("kernels", "no start time");
    const uint64_t id = number_in(record["dispatch_info"]["kernel_id"]);
    if (const auto name = kernel_names_.find(id); name != kernel_names_.end()) {
      importer_.add_kernel(event, name->second);
    } else {
      importer_.add_kernel(event, fmt::format("kernel {}", id));
    }
  }

  // A copy belongs to its source if that is a GPU, and otherwise to its destination.
  void add_copy(JsonView record) {
    const uint64_t source = handle_in(record["src_agent_id"]);
    GpuEvent event = gpu_event_of(
        record, gpu_indexes_.contains(source) ? source : handle_in(record["dst_agent_id"]));
    if (event.start == 0) return importer_.count_lost("copies", "no start time");
    event.kind = copy_kind_of(operation_name_of(record));
    importer_.add_copy(event);
  }

  void add_call(JsonView record) {
    importer_.add_call({.emitter = emitter_,
                        .tid = static_cast<uint32_t>(number_in(record["thread_id"])),
                        .correlation = correlation_of(record),
                        .start = number_in(record["start_timestamp"]),
                        .end = number_in(record["end_timestamp"]),
                        .name = operation_name_of(record)});
  }

  void add_marker(JsonView record) {
    const auto text = marker_texts_.find(correlation_of(record));
    const std::string name =
        text != marker_texts_.end() ? std::string(text->second) : operation_name_of(record);
    importer_.add_range({.pid = emitter_.pid,
                         .tid = static_cast<uint32_t>(number_in(record["thread_id"])),
                         .start = number_in(record["start_timestamp"]),
                         .end = number_in(record["end_timestamp"]),
                         .name = name});
  }

  void add_counter_values(JsonView collection) {
    const GpuEvent dispatch = dispatch_of(collection["dispatch_data"]);
    for (const JsonView record : collection["records"].items()) {
      if (const std::optional<long double> value = record["value"].real())
        importer_.add_counter_value(counter_names_[handle_in(record["counter_id"])], dispatch,
                                    static_cast<double>(*value));
    }
  }

  JsonView process_;
  Importer& importer_;
  timeline::Emitter emitter_;
  std::map<uint64_t, uint32_t> gpu_indexes_;  // By the agent's handle.
  NameTable kernel_names_, counter_names_;
  NameTable marker_texts_;                              // By correlation id.
  std::vector<std::vector<JsonView>> operation_names_;  // By a record's kind, then its operation.
};

bool is_rocprof_json(JsonView root) { return root[kProcessesKey].is_array(); }

void read_rocprof_json(const InputFiles& input, Importer& importer) {
  const JsonView processes = input.json[kProcessesKey];
  importer.begin({.host = processes.first_item()["metadata"]["node"]["hostname"].text()});
  for (const JsonView process : processes.items()) ProcessReader(process, importer).read();
}

}  // namespace

const Format kRocprofJson = {.name = "rocprofv3 JSON",
                             .syntax = Syntax::kJson,
                             .matches_json = is_rocprof_json,
                             .read = read_rocprof_json};

}  // namespace weave::importers
