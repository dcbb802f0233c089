// The table of waits between queues, and of the host's waits for them.
#include "tables/common_columns.h"
#include "tables/schema.h"

namespace weave::tables {
namespace {

using timeline::GpuSlice;
using timeline::QueuePoint;
using timeline::Sync;
using timeline::SyncKind;
using timeline::ThreadSlice;

const Sync& sync_at(const Source& source, size_t row) { return source.trace.syncs[row]; }

const ThreadSlice* call_at(const Source& source, const Sync& sync, const QueuePoint& point) {
  return source.trace.launch_of({.start = UINT64_MAX,
                                 .correlation = point.correlation,
                                 .pid = sync.emitter.pid,
                                 .family = sync.emitter.family});
}

const ThreadSlice* asking_call(Source& source, size_t row) {
  return call_at(source, sync_at(source, row), sync_at(source, row).waiting);
}

// Some work of the process on the point's device, or null if the point is not on a device.
const GpuSlice* work_on_device(Source& source, const Sync& sync, const QueuePoint& point) {
  const bool is_whole_device = sync.kind == SyncKind::kHostForDevice && &point == &sync.awaited;
  if (point.queue == QueuePoint::kNoQueue && !is_whole_device) return nullptr;
  const auto& slices = source.get(source.device_users).slice_by_agent;
  const auto found = slices.find({sync.emitter, point.agent});
  return found != slices.end() ? found->second : nullptr;
}

OfRow<Value> device_column(QueuePoint Sync::*point) {
  return [point](Source& source, size_t row) {
    const Sync& sync = sync_at(source, row);
    const GpuSlice* work = work_on_device(source, sync, sync.*point);
    return work != nullptr ? Value(source.trace.devices[source.trace.device_of(*work)].id)
                           : Value();
  };
}

OfRow<Value> queue_column(QueuePoint Sync::*point) {
  return [point](Source& source, size_t row) {
    const uint32_t queue = (sync_at(source, row).*point).queue;
    return queue != QueuePoint::kNoQueue ? Value(queue) : Value();
  };
}

bool is_selected(Source& source, size_t row) {
  const Sync& sync = sync_at(source, row);
  const GpuSlice* work = work_on_device(source, sync, sync.waiting);
  if (work != nullptr && !source.selection.has_owner(*work)) return false;
  const ThreadSlice* call = asking_call(source, row);
  if (call != nullptr) return source.selection.has(*call);
  return source.selection.is_all_time() && source.selection.has_process(sync.emitter.pid);
}

}  // namespace

Table waits_table() {
  Table table(
      "waits", "A call that makes a queue, or the calling thread, wait for other work",
      [](Source& source) { return source.trace.syncs.size(); }, is_selected);
  table.text("kind",
             "host_for_event, host_for_queue, host_for_device, queue_for_event or "
             "queue_for_outside",
             [](Source& source, size_t row) {
               constexpr const char* kNames[] = {"host_for_event", "host_for_queue",
                                                 "host_for_device", "queue_for_event",
                                                 "queue_for_outside"};
               return kNames[static_cast<size_t>(sync_at(source, row).kind)];
             });
  table.integer("pid", "The process", [](Source& source, size_t row) {
    return task_id(source, sync_at(source, row).emitter.pid);
  });
  table.integer("device", "The GPU of the queue that waits", device_column(&Sync::waiting));
  table.integer("queue", "The queue that waits", queue_column(&Sync::waiting));
  table.integer(
      "call_id", "The call that asked for the wait, in calls",
      [](Source& source, size_t row) { return call_id(source, asking_call(source, row)); });
  table.integer("correlation_id", "That call's number", [](Source& source, size_t row) {
    return unless_zero(sync_at(source, row).waiting.correlation);
  });
  table.integer("awaited_device", "The GPU that is waited for", device_column(&Sync::awaited));
  table.integer("awaited_queue", "The queue that is waited for", queue_column(&Sync::awaited));
  table.integer("awaited_correlation_id", "The wait is for the work up to this call",
                [](Source& source, size_t row) {
                  return unless_zero(sync_at(source, row).awaited.correlation);
                });
  add_origin(table, [](Source& source, size_t row) {
    return input_of(source, sync_at(source, row).emitter.pid);
  });
  return table;
}

}  // namespace weave::tables
