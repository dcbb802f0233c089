#include "record/plan.h"

#include "base/schema.h"
#include "emit/adapter_api.h"
#include "record/record.h"

namespace weave::record {
namespace {

// A transport that goes through the kernel lets perf copy each launch's stack, and one who asks for
// such a transport by name gets that. So does --overwrite, which could drop a stack's definition.
CallGraph choose_call_graph(const config::Settings& settings, const PerfArguments& from_user) {
  if (settings.call_graph == "dwarf") return CallGraph::kDwarf;
  if (settings.call_graph == "fp") return CallGraph::kFramePointers;
  if (settings.call_graph == "lbr") return CallGraph::kLbr;
  if (settings.call_graph == "none") return CallGraph::kNone;
  const std::string& transport = settings.transport;
  const bool names_tracepoints = transport != "auto" && transport != "shm" && transport != "side";
  return names_tracepoints || from_user.overwrites ? CallGraph::kDwarf : CallGraph::kWhole;
}

// Only a process that we start can find our rings. The kernel's transports also reach the others,
// and they are needed if perf is to take the launches' stacks, or to keep only the last of them.
std::string choose_transport(const RecordJob& job, const PerfArguments& from_user,
                             CallGraph call_graph) {
  const bool starts_job = !job.command.empty() && job.pids.empty() && !from_user.has_target;
  const bool needs_perf =
      from_user.overwrites || (call_graph != CallGraph::kWhole && call_graph != CallGraph::kNone);
  const std::string& wanted = job.settings.transport;
  return wanted == "auto" && starts_job && !needs_perf ? "shm" : wanted;
}

}  // namespace

Plan::Plan(const RecordJob& job)
    : settings(job.settings),
      from_user(scan_record_arguments(settings.perf_arguments)),
      follows_job((!job.command.empty() || !job.pids.empty()) && !from_user.has_target),
      call_graph(choose_call_graph(settings, from_user)),
      permission(find_permission()),
      transport(choose_transport(job, from_user, call_graph), permission) {
  if (keeps_window() && from_user.overwrites)
    throw config::UsageError("--last takes the place of perf's --overwrite; give only one");
  if (keeps_window() && transport.is_side())
    throw config::UsageError("--last cannot be used with --transport side");
}

bool Plan::keeps_window() const { return settings.flight.last.count() != 0; }

uint32_t Plan::wanted_streams() const {
  constexpr uint32_t kAlways = stream_bit(WEAVE_STREAM_SOURCE) | stream_bit(WEAVE_STREAM_DROPPED);
  constexpr uint32_t kUser = stream_bit(WEAVE_STREAM_RANGE_BEGIN) |
                             stream_bit(WEAVE_STREAM_RANGE_END) | stream_bit(WEAVE_STREAM_MARK) |
                             stream_bit(WEAVE_STREAM_COUNTER) | stream_bit(WEAVE_STREAM_PAYLOAD);
  const bool has_stack_ids =
      transport.uses_rings() ? call_graph != CallGraph::kNone : call_graph == CallGraph::kWhole;
  const uint32_t gpu = kAllStreams & ~kUser & ~(has_stack_ids ? 0 : kStackStreams);
  return kAlways | (settings.user_events ? kUser : 0) | (settings.gpu_tracing ? gpu : 0);
}

// Not every event that the user may give can be limited to a cgroup.
bool Plan::wants_cgroup() const {
  return settings.cgroup && follows_job && permission.access == PerfAccess::kTracepoints &&
         !from_user.has_events && !from_user.is_per_thread;
}

bool Plan::wants_poller() const {
  return follows_job && call_graph != CallGraph::kNone && settings.cpu_frequency != 0 &&
         !from_user.overwrites && (settings.python || settings.scheduling);
}

bool Plan::wants_wait_tracer() const {
  return settings.scheduling && settings.bpf && follows_job && call_graph == CallGraph::kWhole &&
         permission.access == PerfAccess::kTracepoints && !from_user.overwrites;
}

}  // namespace weave::record
