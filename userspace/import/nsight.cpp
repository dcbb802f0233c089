// The output of `nsys export --type sqlite`. Its times count from the start of the session, and its
// names are ids in the table StringIds. It also holds the job's environment, which is never read.
#include <cstring>
#include <map>
#include <set>

#include "import/formats.h"
#include "import/nsight_threads.h"
#include "timeline/range_names.h"

namespace weave::importers {
namespace {

using timeline::GpuEvent;
using timeline::HostMemory;
using timeline::OperationKind;
using timeline::SyncKind;

constexpr const char* kKernels = "CUPTI_ACTIVITY_KIND_KERNEL";
constexpr const char* kGraphs = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
constexpr const char* kCopies = "CUPTI_ACTIVITY_KIND_MEMCPY";
constexpr const char* kFills = "CUPTI_ACTIVITY_KIND_MEMSET";
constexpr const char* kCalls = "CUPTI_ACTIVITY_KIND_RUNTIME";
constexpr const char* kSyncs = "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION";
constexpr const char* kEventRecords = "CUPTI_ACTIVITY_KIND_CUDA_EVENT";

// By the values of ENUM_CUDA_MEMCPY_OPER. An array is in the device's memory.
OperationKind kind_of_copy(int64_t kind) {
  switch (kind) {
    case 1:
    case 3:
    case 11:
      return OperationKind::kToDevice;
    case 2:
    case 4:
    case 12:
      return OperationKind::kToHost;
    case 5:
    case 6:
    case 7:
    case 8:
    case 10:
    case 13:
      return OperationKind::kOnDevice;
    default:
      return OperationKind::kOtherCopy;
  }
}

// By the values of ENUM_CUDA_MEM_KIND.
HostMemory host_memory_in(const Query& row, int column) {
  if (row.is_null(column) || row.number(column) > 1) return HostMemory::kUnknown;
  return row.number(column) == 0 ? HostMemory::kPageable : HostMemory::kPinned;
}

// CUPTI names a call as in "cudaLaunchKernel_v7000".
std::string_view without_version(std::string_view call) {
  constexpr size_t kFewestDigits = 4;
  const size_t suffix = call.rfind("_v");
  const bool has_version =
      suffix != std::string_view::npos && call.size() >= suffix + 2 + kFewestDigits &&
      call.find_first_not_of("0123456789", suffix + 2) == std::string_view::npos;
  return has_version ? call.substr(0, suffix) : call;
}

// A range or call that was open when the session began has a negative start.
uint64_t start_in(const Query& row, int column) {
  constexpr int64_t kEarliestNs = -86'400'000'000'000;
  const int64_t start = row.integer(column);
  return start < 0 && start > kEarliestNs && row.integer(column + 1) > 0 ? 0 : row.time(column);
}

// NCCL attaches a payload to the range around each collective.
class MessageSizes {
 public:
  explicit MessageSizes(Database& database) {
    Query entry = database.select("NVTX_PAYLOAD_SCHEMA_ENTRIES",
                                  R"(SELECT schemaId, "offset" FROM NVTX_PAYLOAD_SCHEMA_ENTRIES
                                     WHERE name = 'Message size [bytes]')");
    while (entry.next()) offsets_[entry.id(0)] = entry.id(1);
  }

  // Returns 0 if the payload has no size.
  uint64_t size_in(std::string_view payload) const {
    constexpr size_t kHeaderBytes = 32, kSchemaIdOffset = 8;
    const auto offset = offsets_.find(load<uint32_t>(payload, kSchemaIdOffset));
    return offset != offsets_.end() ? load<uint64_t>(payload, kHeaderBytes + offset->second) : 0;
  }

 private:
  template <class T>
  static T load(std::string_view bytes, size_t offset) {
    T value = 0;
    if (offset + sizeof value <= bytes.size()) memcpy(&value, &bytes[offset], sizeof value);
    return value;
  }

  std::map<uint32_t, uint32_t> offsets_;  // By schema.
};

class NsightReader {
 public:
  NsightReader(Database& database, Importer& importer) : database_(database), importer_(importer) {}

  void read() {
    read_origin();
    read_kernels();
    read_copies();
    read_devices();
    read_calls();
    read_syncs();
    read_ranges();
    read_nsight_threads(database_, importer_);
  }

 private:
  // select_work() gives these columns, and then those that it is asked for.
  enum Column { kStart, kEnd, kDevice, kStream, kCorrelation, kPid, kGraph, kGraphNode, kMore };

  Query select_work(const char* table, const std::string& more, const char* join = "") {
    return database_.select(
        table, R"(SELECT start, "end", deviceId, {}, {}, {}, {}, {}, {} FROM {} {})",
        database_.column_or_null(table, "streamId"),
        database_.column_or_null(table, "correlationId"),
        database_.column_or_null(table, "globalPid"), database_.column_or_null(table, "graphId"),
        database_.column_or_null(table, "graphNodeId"), more, table, join);
  }

  // The upper half of a node's id is its graph's.
  GpuEvent work_in(const Query& row) {
    const uint32_t graph = row.is_null(kGraph) ? row.number(kGraphNode) >> 32 : row.id(kGraph);
    const GpuEvent event = {.emitter = {.pid = pid_in(row.number(kPid))},
                            .correlation = row.number(kCorrelation),
                            .start = row.time(kStart),
                            .end = row.time(kEnd),
                            .agent = row.id(kDevice),
                            .queue = row.id(kStream),
                            .graph_id = graph,
                            .in_graph = row.number(kGraphNode) != 0};
    devices_.emplace(event.emitter.pid, event.agent);
    return event;
  }

  void read_origin() {
    importer_.origin.format = "Nsight Systems";
    importer_.origin.how_to_trace_gpu = "Profile with 'nsys profile -t cuda'.";
    Query host =
        database_.select("TARGET_INFO_SYSTEM_ENV",
                         "SELECT value FROM TARGET_INFO_SYSTEM_ENV WHERE name = 'Hostname'");
    if (host.next()) importer_.origin.host = host.text(0);
    Query start = database_.select("TARGET_INFO_SESSION_START_TIME",
                                   "SELECT utcEpochNs FROM TARGET_INFO_SESSION_START_TIME");
    if (start.next()) importer_.origin.wall_offset = start.number(0);
  }

  void read_kernels() {
    const char* join = database_.has_column(kKernels, "demangledName")
                           ? "LEFT JOIN StringIds ON StringIds.id = demangledName"
                           : "LEFT JOIN StringIds ON StringIds.id = shortName";
    for (Query row = select_work(kKernels, "StringIds.value", join); row.next();)
      importer_.add_kernel(work_in(row), row.is_null(kMore) ? "unnamed kernel" : row.text(kMore));

    // By default, Nsight times a graph as a whole, and does not list its kernels.
    bool has_whole_graphs = false;
    for (Query row = select_work(kGraphs, "NULL"); row.next(); has_whole_graphs = true)
      importer_.add_kernel(work_in(row), fmt::format("CUDA graph {}", row.id(kGraph)));
    if (has_whole_graphs) {
      importer_.warn(database_.name() +
                     " times each CUDA graph as a whole. To see its kernels and the gaps between "
                     "them, profile with --cuda-graph-trace=node.");
    }
  }

  void read_copies() {
    enum { kBytes = kMore, kKind, kSource, kDestination };
    const std::string columns = fmt::format(
        "bytes, {}, {}, {}", database_.column_or_null(kCopies, "copyKind"),
        database_.column_or_null(kCopies, "srcKind"), database_.column_or_null(kCopies, "dstKind"));
    for (Query row = select_work(kCopies, columns); row.next();) {
      GpuEvent copy = work_in(row);
      copy.bytes = row.number(kBytes);
      copy.kind = kind_of_copy(row.integer(kKind));
      if (copy.kind == OperationKind::kToDevice) copy.host_memory = host_memory_in(row, kSource);
      if (copy.kind == OperationKind::kToHost) copy.host_memory = host_memory_in(row, kDestination);
      importer_.add_copy(copy);
    }
    for (Query row = select_work(kFills, "bytes"); row.next();) {
      GpuEvent fill = work_in(row);
      fill.bytes = row.number(kBytes);
      fill.kind = OperationKind::kFill;
      importer_.add_copy(fill);
    }
  }

  // A process numbers the GPUs that it may see. Only TARGET_INFO_CUDA_DEVICE says which they are.
  void read_devices() {
    struct Gpu {
      std::string name, address;
    };
    std::map<uint32_t, Gpu> gpus;
    Query gpu = database_.select("TARGET_INFO_GPU", "SELECT id, name, {} FROM TARGET_INFO_GPU",
                                 database_.column_or_null("TARGET_INFO_GPU", "busLocation"));
    while (gpu.next()) gpus[gpu.id(0)] = {std::string(gpu.text(1)), std::string(gpu.text(2))};

    std::map<std::pair<uint32_t, uint32_t>, uint32_t> gpu_ids;
    Query link = database_.select("TARGET_INFO_CUDA_DEVICE",
                                  "SELECT pid, cudaId, gpuId FROM TARGET_INFO_CUDA_DEVICE");
    while (link.next()) gpu_ids[{link.id(0), link.id(1)}] = link.id(2);

    for (const auto& [pid, device] : devices_) {
      if (const auto id = gpu_ids.find({pid, device}); id != gpu_ids.end()) {
        importer_.add_device({.pid = pid}, device, gpus[id->second].address, gpus[id->second].name);
      } else {
        importer_.add_device({.pid = pid}, device, "", gpus[device].name);
      }
    }
  }

  void read_calls() {
    const Callchains callchains(database_, "CUDA_CALLCHAINS", importer_.stacks());
    Query row = database_.select(kCalls,
                                 R"(SELECT start, "end", globalTid, correlationId, value, {} FROM {}
                                    LEFT JOIN StringIds ON StringIds.id = nameId)",
                                 database_.column_or_null(kCalls, "callchainId"), kCalls);
    while (row.next()) {
      importer_.add_call({.emitter = {.pid = pid_in(row.number(2))},
                          .tid = tid_in(row.number(2)),
                          .correlation = row.number(3),
                          .start = start_in(row, 0),
                          .end = row.time(1),
                          .name = without_version(row.text(4)),
                          .stack_id = row.is_null(5) ? 0 : callchains.stack_of(row.id(5))});
    }
  }

  // A wait names an event, and is for the latest record of that event. Correlation ids rise with
  // time, so the records and the waits are read as one list in that order.
  void read_syncs() {
    enum { kRecord = -1, kForEvent = 1, kStreamForEvent = 2, kForStream = 3, kForContext = 4 };
    const std::string columns = "globalPid, correlationId, deviceId, streamId, eventId";
    const std::string records =
        database_.has_table(kEventRecords)
            ? fmt::format("UNION ALL SELECT {}, {} FROM {}", columns, int{kRecord}, kEventRecords)
            : "";
    Query row = database_.select(kSyncs, "SELECT {}, syncType FROM {} {} ORDER BY 1, 2", columns,
                                 kSyncs, records);
    FlatMap<timeline::QueuePoint> latest_records;  // By pid and event.
    while (row.next()) {
      const uint32_t pid = pid_in(row.number(0));
      const timeline::QueuePoint point = {row.number(1), row.id(2), row.id(3)};
      const int64_t type = row.integer(5);
      // Some versions list cudaDeviceSynchronize as a wait for an event, and give no event.
      const bool lacks_event = type == kForEvent && row.number(4) == UINT32_MAX;
      if (type == kForStream || type == kForContext || lacks_event) {
        importer_.add_sync(
            {{.pid = pid},
             point,
             point,
             type == kForStream ? SyncKind::kHostForQueue : SyncKind::kHostForDevice});
        continue;
      }
      timeline::QueuePoint& record = latest_records[{pid, row.number(4)}];
      if (type == kRecord) {
        record = point;
      } else if (type == kForEvent || type == kStreamForEvent) {
        importer_.add_sync(
            {{.pid = pid},
             point,
             record,
             type == kForEvent ? SyncKind::kHostForEvent : SyncKind::kQueueForEvent});
      }
    }
  }

  void read_ranges() {
    constexpr int64_t kMark = 34;
    const MessageSizes sizes(database_);
    Query row = database_.select("NVTX_EVENTS",
                                 R"(SELECT start, "end", globalTid, eventType, {}, value, {}
                                    FROM NVTX_EVENTS LEFT JOIN StringIds ON StringIds.id = {}
                                    WHERE eventType IN (34, 59, 60))",
                                 database_.column_or_null("NVTX_EVENTS", "text"),
                                 database_.column_or_null("NVTX_EVENTS", "binaryData"),
                                 database_.column_or_null("NVTX_EVENTS", "textId"));
    while (row.next()) {
      const bool is_mark = row.integer(3) == kMark;
      if (!is_mark && row.is_null(1)) {
        importer_.count_lost("ranges", "still open when the session ended");
        continue;
      }
      const std::string name = timeline::without_running_numbers(row.text(row.is_null(4) ? 5 : 4));
      const timeline::Range range = {.pid = pid_in(row.number(2)),
                                     .tid = tid_in(row.number(2)),
                                     .start = start_in(row, 0),
                                     .end = row.time(is_mark ? 0 : 1),
                                     .name = name};
      importer_.add_range(range);
      if (const uint64_t bytes = sizes.size_in(row.text(6)); bytes != 0)
        importer_.add_range_bytes({.pid = range.pid, .range_start = range.start, .bytes = bytes});
    }
  }

  Database& database_;
  Importer& importer_;
  std::set<std::pair<uint32_t, uint32_t>> devices_;  // Each process, with each device that it used.
};

bool is_nsight(const Database& database) { return database.has_table("StringIds"); }

void read_nsight(Database& database, Importer& importer) {
  NsightReader(database, importer).read();
}

}  // namespace

const DatabaseFormat kNsight = {.matches = is_nsight, .read = read_nsight};

}  // namespace weave::importers
