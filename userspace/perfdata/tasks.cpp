#include "perfdata/tasks.h"

#include "base/text.h"
#include "perfdata/sample.h"

namespace weave::perfdata {
namespace {

using Kind = TaskChange::Kind;

void read_map(const Record& record, Cursor& in, TaskChange& change) {
  change.kind = in_kernel(record) ? Kind::kKernelMap : Kind::kMap;
  change.start = in.u64();
  change.size = in.u64();
  change.file_offset = in.u64();
  if (record.type == PERF_RECORD_MMAP2) {
    // The file is identified either by its build id, or by its device and inode.
    constexpr size_t kIdentityBytes = 24;
    Cursor identity(in.take(kIdentityBytes));
    if ((record.misc & PERF_RECORD_MISC_MMAP_BUILD_ID) != 0) {
      change.file.build_id = hex(identity.take(identity.u32() & 0xff));
    } else {
      identity.u64();  // device
      change.file.inode = identity.u64();
    }
    in.u64();  // protection and flags
  }
  change.file.path = text_in(in.rest());
}

}  // namespace

std::optional<TaskChange> parse_task_change(const Record& record, const Metadata& meta) {
  Cursor in(record.body);
  TaskChange change;
  change.pid = in.u32();
  switch (record.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
      if ((record.misc & PERF_RECORD_MISC_MMAP_DATA) != 0) return std::nullopt;
      change.tid = in.u32();
      read_map(record, in, change);
      break;
    case PERF_RECORD_COMM:
      change.kind = (record.misc & PERF_RECORD_MISC_COMM_EXEC) != 0 ? Kind::kExec : Kind::kName;
      change.tid = in.u32();
      change.name = text_in(in.rest());
      break;
    case PERF_RECORD_FORK:
      change.kind = Kind::kFork;
      change.parent_pid = in.u32();
      change.tid = in.u32();
      change.parent_tid = in.u32();
      // perf invents such a record for a process that was already running. It then lists that
      // process's maps itself, so they must not be copied from the parent.
      if ((record.misc & PERF_RECORD_MISC_FORK_EXEC) != 0) return std::nullopt;
      break;
    default:
      return std::nullopt;
  }
  if (!in.ok()) return std::nullopt;
  change.time = parse_sample_id(record, meta).time;
  return change;
}

}  // namespace weave::perfdata
