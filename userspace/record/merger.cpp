#include "record/merger.h"

#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "emit/adapter_api.h"
#include "record/perf_stream.h"
#include "record/plan.h"
#include "record/ranks.h"
#include "record/record.h"
#include "record/tracefs.h"

namespace weave::record {
namespace {

size_t count_unwound_events(const Plan& plan, const PerfCommand& command) {
  return plan.call_graph == CallGraph::kWhole ? command.own_events : 0;
}

perfdata::FileDescription describe_file(const PerfStream& stream, size_t unwound_events) {
  perfdata::FileDescription description = stream.description();
  for (const perfdata::EventDescription& event : description.events) {
    if ((event.attr.sample_type & PERF_SAMPLE_IDENTIFIER) == 0)
      throw Error("with these options, this perf's samples cannot share a file with ours");
  }
  PerfRecords::describe_call_chains(unwound_events, description);
  return description;
}

// Returns the kinds of record that we write as samples ourselves.
uint32_t own_kinds(const Plan& plan, bool has_waits) {
  constexpr uint32_t kForWaits =
      1U << kWaitEvent | stream_bit(WEAVE_STREAM_STACK) | stream_bit(WEAVE_STREAM_DROPPED);
  constexpr uint32_t kForPolls = 1U << kPollEvent | kStackStreams;
  uint32_t from_rings = plan.transport.uses_rings() ? plan.wanted_streams() : 0;
  if (plan.transport.is_side()) from_rings &= kStackStreams;
  return from_rings | (has_waits ? kForWaits : 0) | (plan.wants_poller() ? kForPolls : 0);
}

}  // namespace

Merger::Merger(const RecordJob& job, const Plan& plan, const PerfCommand& command, bool has_waits,
               PerfStream& stream, Destination& destination)
    : destination_(destination),
      description_(describe_file(stream, count_unwound_events(plan, command))),
      file_(description_,
            {.own_kinds = own_kinds(plan, has_waits),
             .has_rounds = !plan.from_user.overwrites && !plan.keeps_window()},
            destination),
      snapshots_(file_, /*with_data_maps=*/plan.call_graph == CallGraph::kDwarf),
      resolver_(stream.meta(), snapshots_),
      perf_records_(stream.meta(), count_unwound_events(plan, command), file_, resolver_,
                    snapshots_),
      job_records_(plan.transport.uses_rings() ? plan.wanted_streams() : 0, file_, resolver_,
                   plan.transport.is_side() ? &side_chunks_ : nullptr),
      own_stacks_(file_, resolver_),
      waits_(file_, resolver_, own_stacks_),
      polls_(file_, resolver_, own_stacks_) {
  if (command.lists_processes) perf_records_.drop_listed_processes();
  destination.begin(std::move(description_), preamble(job, plan, command));
  const auto own_pid = static_cast<uint32_t>(getpid());
  snapshots_.write_name(own_pid, own_pid, "weave-counters", clock().now());
  stream.deliver_to([this](const perfdata::Record& record, std::string_view bytes) {
    perf_records_.add(record, bytes);
  });
}

// The recording has the host and the formats too, but at its end. With these copies, a report can
// read one that was cut off.
perfdata::SideChunks Merger::preamble(const RecordJob& job, const Plan& plan,
                                      const PerfCommand& command) const {
  perfdata::SideChunks chunks;
  utsname host{};
  uname(&host);
  chunks.add_host({.name = host.nodename, .kernel_release = host.release, .arch = host.machine});
  const PerfClock monotonic(CLOCK_MONOTONIC);
  const uint64_t boottime = monotonic.boottime_now();
  chunks.add_clocks({.boottime = boottime,
                     .monotonic = monotonic.from_boottime(boottime),
                     .realtime = clock_ns(CLOCK_REALTIME)});
  if (const std::optional<uint32_t> rank = own_rank()) chunks.add_rank(*rank);
  if (job.memory_map) chunks.add_memory_map(*job.memory_map);

  for (const std::string& name : command.tracepoints)
    chunks.add_tracepoint_format(name.substr(0, name.find(':')), tracepoint_format(name));
  for (const perfdata::FormatFile& format : file_.own_events().formats())
    chunks.add_tracepoint_format(format.system, format.text);
  for (unsigned stream = 0; plan.transport.is_side() && stream < WEAVE_NR_STREAMS; ++stream) {
    const perfdata::FormatFile format = side_format_of(static_cast<weave_stream>(stream));
    chunks.add_record_format(format.system, format.text);
  }
  return chunks;
}

uint64_t Merger::resume() {
  const uint64_t now = clock().now();
  perf_records_.keep_samples_from(now);
  job_records_.set_recording(true);
  return now;
}

// Until its exec, the command has our own maps. Stock perf keeps a process's maps across an exec,
// where ours would mislead it.
void Merger::describe_process(uint32_t pid, bool is_before_exec, uint64_t perf_time) {
  if (is_before_exec) {
    snapshots_.write_names(pid, perf_time);
  } else {
    resolver_.add_snapshot(pid, perf_time);
  }
}

void Merger::drain(Rings& rings) {
  rings.drain(job_records_);
  write_side_chunks();
}

void Merger::add_readings(std::span<const weave_source_record> readings) {
  job_records_.add_readings(readings);
  write_side_chunks();
}

void Merger::add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) {
  if (wakeups.empty()) return;
  for (const perfdata::OutsideWakeup& wakeup : wakeups) {
    for (const uint64_t address : wakeup.stack) resolver_.note_kernel_address(address);
  }
  destination_.add_wakeups(wakeups);
}

void Merger::write_side_chunks() {
  if (!side_chunks_.bytes().empty()) destination_.add_side_records(side_chunks_);
  side_chunks_.clear();
}

}  // namespace weave::record
