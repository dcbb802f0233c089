// The output of `rocprofv3 --output-format json`. It has an object for each process, in which
// records refer by number to tables of agents, kernels and names.
#include <map>

#include "base/saved_text.h"
#include "base/strings.h"
#include "import/amd.h"
#include "import/formats.h"
#include "import/importer.h"
#include "import/json_stream.h"
#include "timeline/spill_list.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;

constexpr std::string_view kProcessesKey = "rocprofiler-sdk-tool";

uint64_t number_in(JsonView value) { return value.number().value_or(0); }
// rocprofiler-sdk wraps each id in a struct.
uint64_t handle_in(JsonView value) { return number_in(value["handle"]); }

// The tables may come after the records, which wait in this form until their process has been read.
struct Record {
  enum class Kind : uint8_t { kKernel, kCopy, kCall, kMarker, kCounterValue, kCountedKernel };

  Kind kind;
  uint64_t position = 0;
  uint64_t start = 0, end = 0, correlation = 0;
  uint64_t agent = 0, destination = 0;  // A copy's agent is its source.
  uint64_t id = 0;                      // That of a kernel or a counter.
  uint64_t bytes = 0;
  double value = 0;
  uint32_t queue = 0, tid = 0, graph_id = 0;
  uint32_t domain = 0, operation = 0;
};

struct Gpu {
  uint32_t index;
  std::string address, name;
};

class ProcessReader {
 public:
  ProcessReader(JsonStream& json, Importer& importer) : json_(json), importer_(importer) {}

  void read() {
    json_.for_each_member([&](const std::string& key) { read_member(key); });
    for (const auto& [handle, gpu] : gpus_) {
      importer_.add_device(emitter_, gpu.index,
                           gpu.address.empty() ? fmt::format("gpu {}", gpu.index) : gpu.address,
                           gpu.name);
    }
    records_.drain([&](const Record& record) { add_record(record); });
  }

 private:
  using NameTable = std::map<uint64_t, std::string>;

  // The metadata also has the job's environment, which is never read.
  void read_member(const std::string& key) {
    if (key == "metadata") {
      json_.for_each_member([&](const std::string& name) {
        if (name == "pid") emitter_.pid = static_cast<uint32_t>(number_in(json_.read_value()));
        if (name == "node" && importer_.origin.host.empty())
          importer_.origin.host = json_.read_value()["hostname"].text();
      });
    } else if (key == "agents") {
      json_.for_each_item([&](JsonView agent) { add_agent(agent); });
    } else if (key == "kernel_symbols") {
      json_.for_each_item([&](JsonView symbol) {
        const std::string_view demangled = symbol["formatted_kernel_name"].text();
        kernel_names_[number_in(symbol["kernel_id"])] =
            demangled.empty() ? symbol["kernel_name"].text() : demangled;
      });
    } else if (key == "counters") {
      json_.for_each_item([&](JsonView counter) {
        counter_names_[handle_in(counter["id"])] = counter["name"].text();
      });
    } else if (key == "strings") {
      json_.for_each_member([&](const std::string& table) { read_strings(table); });
    } else if (key == "buffer_records" || key == "callback_records") {
      json_.for_each_member([&](const std::string& table) { read_records(table); });
    }
  }

  void add_agent(JsonView agent) {
    constexpr uint64_t kGpuType = 2;
    if (number_in(agent["type"]) != kGpuType) return;
    const auto index = static_cast<uint32_t>(agent["gpu_index"].number().value_or(gpus_.size()));
    const std::string_view product = agent["product_name"].text();
    gpus_[handle_in(agent["id"])] = {
        index, pci_address_of(number_in(agent["domain"]), number_in(agent["location_id"])),
        std::string(product.empty() ? agent["name"].text() : product)};
  }

  void read_strings(const std::string& table) {
    if (table == "buffer_records") {
      json_.for_each_item([&](JsonView domain) {
        std::vector<std::string>& names = operation_names_.emplace_back();
        for (const JsonView name : domain["operations"].items()) names.emplace_back(name.text());
      });
    } else if (table == "marker_api") {
      json_.for_each_item([&](JsonView marker) {
        marker_texts_[number_in(marker["key"])] = marker["value"].text();
      });
    }
  }

  void read_records(const std::string& table) {
    const auto keep_all = [&](Record::Kind kind) {
      json_.for_each_item([&](JsonView item) { keep(kind, item); });
    };
    if (table == "kernel_dispatch") {
      keep_all(Record::Kind::kKernel);
    } else if (table == "memory_copy") {
      keep_all(Record::Kind::kCopy);
    } else if (table == "marker_api") {
      keep_all(Record::Kind::kMarker);
    } else if (table.ends_with("_api")) {
      keep_all(Record::Kind::kCall);
    } else if (table == "counter_collection") {
      json_.for_each_item([&](JsonView collection) { keep_counter_values(collection); });
    }
  }

  void keep(Record::Kind kind, JsonView item) {
    const JsonView info = item["dispatch_info"];
    has_dispatches_ = has_dispatches_ || kind == Record::Kind::kKernel;
    records_.add({.kind = kind,
                  .position = importer_.position(),
                  .start = item["start_timestamp"].number().value_or(UINT64_MAX),
                  .end = item["end_timestamp"].number().value_or(UINT64_MAX),
                  .correlation = number_in(item["correlation_id"]["internal"]),
                  .agent = handle_in(info.exists() ? info["agent_id"] : item["src_agent_id"]),
                  .destination = handle_in(item["dst_agent_id"]),
                  .id = number_in(info["kernel_id"]),
                  .bytes = number_in(item["bytes"]),
                  .queue = static_cast<uint32_t>(handle_in(info["queue_id"])),
                  .tid = static_cast<uint32_t>(number_in(item["thread_id"])),
                  .graph_id = static_cast<uint32_t>(number_in(item["graph_exec_id"])),
                  .domain = static_cast<uint32_t>(number_in(item["kind"])),
                  .operation = static_cast<uint32_t>(number_in(item["operation"]))});
  }

  // The values come first, and then the dispatch that they belong to.
  void keep_counter_values(JsonView collection) {
    for (const JsonView item : collection["records"].items()) {
      const std::optional<double> value = item["value"].real();
      if (!value) {
        importer_.count_lost("counter values", "not a number");
        continue;
      }
      records_.add({.kind = Record::Kind::kCounterValue,
                    .id = handle_in(item["counter_id"]),
                    .value = *value});
    }
    keep(Record::Kind::kCountedKernel, collection["dispatch_data"]);
  }

  std::string operation_name_of(const Record& record) const {
    if (record.domain < operation_names_.size() &&
        record.operation < operation_names_[record.domain].size())
      return operation_names_[record.domain][record.operation];
    return fmt::format("operation {} of kind {}", record.operation, record.domain);
  }

  // A copy belongs to its source if that is a GPU, and otherwise to its destination.
  GpuEvent work_of(const Record& record) const {
    const bool is_from_host = record.kind == Record::Kind::kCopy && !gpus_.contains(record.agent);
    const uint64_t handle = is_from_host ? record.destination : record.agent;
    const auto gpu = gpus_.find(handle);
    return {.emitter = emitter_,
            .correlation = record.correlation,
            .start = record.start,
            .end = record.end,
            .bytes = record.bytes,
            .agent = gpu != gpus_.end() ? gpu->second.index : static_cast<uint32_t>(handle),
            .queue = record.queue,
            .graph_id = record.graph_id,
            .in_graph = record.graph_id != 0};
  }

  void add_kernel(const Record& record) {
    std::string& name = kernel_names_[record.id];
    if (name.empty()) name = fmt::format("kernel {}", record.id);
    importer_.add_kernel(work_of(record), name);
  }

  void add_record(const Record& record) {
    importer_.set_position(record.position);
    switch (record.kind) {
      case Record::Kind::kKernel:
        return add_kernel(record);
      case Record::Kind::kCopy: {
        GpuEvent copy = work_of(record);
        if (is_host_to_host(operation_name_of(record))) return;
        copy.kind = copy_kind_of(operation_name_of(record));
        return importer_.add_copy(copy);
      }
      case Record::Kind::kCall:
        return importer_.add_call({.emitter = emitter_,
                                   .tid = record.tid,
                                   .correlation = record.correlation,
                                   .start = record.start,
                                   .end = record.end,
                                   .name = operation_name_of(record)});
      case Record::Kind::kMarker: {
        const auto text = marker_texts_.find(record.correlation);
        const std::string name =
            text != marker_texts_.end() ? text->second : operation_name_of(record);
        return importer_.add_range({.pid = emitter_.pid,
                                    .tid = record.tid,
                                    .start = record.start,
                                    .end = record.end,
                                    .name = name});
      }
      case Record::Kind::kCounterValue:
        return counters_.add(counter_names_[record.id], record.value);
      case Record::Kind::kCountedKernel:
        // A run that only collects counters has its dispatches nowhere else.
        if (!has_dispatches_) add_kernel(record);
        return counters_.flush(work_of(record), importer_);
    }
  }

  JsonStream& json_;
  Importer& importer_;
  timeline::Emitter emitter_ = amd_emitter(0);
  timeline::SpillList<Record, 1 << 16> records_;
  bool has_dispatches_ = false;
  std::map<uint64_t, Gpu> gpus_;  // By the agent's handle.
  NameTable kernel_names_, counter_names_;
  NameTable marker_texts_;                                 // By correlation id.
  std::vector<std::vector<std::string>> operation_names_;  // By domain, and then by operation.
  DispatchCounters counters_;
};

bool is_rocprof_json(std::string_view start) {
  const std::string text = to_plain_text(start);
  const size_t key = text.find(fmt::format("\"{}\"", kProcessesKey));
  return trim(text).starts_with('{') && key != std::string::npos && key_at(text, key);
}

void read_rocprof_json(std::span<const TraceFile> files, Importer& importer) {
  importer.origin.format = "rocprofv3 JSON";
  JsonStream json(files[0].open(), importer, kProcessesKey);
  json.for_each_root_member([&](const std::string& key) {
    if (key == kProcessesKey)
      json.for_each_large_item([&] { ProcessReader(json, importer).read(); });
  });
  json.finish();
}

}  // namespace

const Format kRocprofJson = {.matches = is_rocprof_json, .read = read_rocprof_json};

}  // namespace weave::importers
