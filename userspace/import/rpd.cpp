// The .rpd databases of AMD's rocmProfileData. Their tables begin with "rocpd_", but they are older
// than rocprofv3's rocpd, and have another schema.
#include <cctype>
#include <set>

#include "import/amd.h"
#include "import/database.h"
#include "import/formats.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

// The table of calls also has PyTorch's operators, and the tracer's own work.
bool is_runtime_call(std::string_view name) {
  for (const std::string_view prefix : {"hip", "hsa", "cuda", "cu", "nccl", "rccl"}) {
    if (name.size() > prefix.size() && name.starts_with(prefix) &&
        std::islower(static_cast<unsigned char>(name[prefix.size()])) == 0)
      return true;
  }
  return false;
}

bool is_tracers_own(std::string_view name) {
  return name.ends_with("::writeRows") || name.ends_with("_activity_callback");
}

// Returns the pid if the calls are all of one process, and otherwise 0.
uint32_t read_calls(Database& database, Importer& importer) {
  std::set<uint32_t> pids;
  Query row = database.select(
      "rocpd_api",
      R"(SELECT api.id, pid, tid, start, "end", name.string, args.string FROM rocpd_api api
         LEFT JOIN rocpd_string name ON name.id = apiName_id LEFT JOIN {} args ON args.id = args_id)",
      database.has_table("rocpd_ustring") ? "rocpd_ustring" : "rocpd_string");
  while (row.next()) {
    timeline::Range slice = {.pid = row.id(1),
                             .tid = row.id(2),
                             .start = row.time(3),
                             .end = row.time(4),
                             .name = row.text(5)};
    pids.insert(slice.pid);
    if (slice.name == "UserMarker") {
      slice.name = row.text(6);
      importer.add_range(slice);
    } else if (is_runtime_call(slice.name)) {
      importer.add_call({.emitter = amd_emitter(slice.pid),
                         .tid = slice.tid,
                         .correlation = row.number(0),
                         .start = slice.start,
                         .end = slice.end,
                         .name = slice.name});
    } else if (!is_tracers_own(slice.name)) {
      importer.add_operator_call(slice);
    }
  }
  return pids.size() == 1 ? *pids.begin() : 0;
}

void read_work(Database& database, uint32_t only_pid, Importer& importer) {
  enum Column { kId, kStart, kEnd, kGpu, kQueue, kType, kName, kCall, kPid, kBytes };
  const bool has_sizes = database.has_table("rocpd_copyapi");
  Query row = database.select(
      "rocpd_op",
      R"(SELECT op.id, op.start, op."end", gpuId, queueId, type.string, name.string, api.id, pid, {}
         FROM rocpd_op op
         LEFT JOIN rocpd_string type ON type.id = opType_id
         LEFT JOIN rocpd_string name ON name.id = description_id
         LEFT JOIN rocpd_api_ops link ON link.op_id = op.id
         LEFT JOIN rocpd_api api ON api.id = link.api_id {} ORDER BY op.id)",
      has_sizes ? "size" : "NULL",
      has_sizes ? "LEFT JOIN rocpd_copyapi ON api_ptr_id = api.id" : "");
  std::optional<int64_t> previous_id;
  while (row.next()) {
    const std::string_view type = row.text(kType);
    const bool is_repeat = std::exchange(previous_id, row.integer(kId)) == row.integer(kId);
    // A barrier waits, and keeps no GPU busy.
    if (is_repeat || type == "Barrier" || type == "Marker") continue;
    if (row.is_null(kType)) {
      importer.count_lost("kernels or copies", "no type");
      continue;
    }
    timeline::GpuEvent event = {.emitter = amd_emitter(row.is_null(kPid) ? only_pid : row.id(kPid)),
                                .correlation = row.number(kCall),
                                .start = row.time(kStart),
                                .end = row.time(kEnd),
                                .agent = row.id(kGpu),
                                .queue = row.id(kQueue),
                                .kind = copy_kind_of(type)};
    importer.add_device(event.emitter, event.agent, "", "");
    if (type.starts_with("Copy") || event.kind != timeline::OperationKind::kOtherCopy) {
      event.bytes = row.number(kBytes);
      importer.add_copy(event);
    } else {
      importer.add_kernel(event, row.text(kName).empty() ? type : row.text(kName));
    }
  }
}

bool is_rpd(const Database& database) { return database.has_table("rocpd_op"); }

void read_rpd(Database& database, Importer& importer) {
  importer.origin.format = "rpd";
  read_work(database, read_calls(database, importer), importer);
}

}  // namespace

const DatabaseFormat kRpd = {.matches = is_rpd, .read = read_rpd};

}  // namespace weave::importers
