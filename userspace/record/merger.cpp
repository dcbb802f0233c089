#include "record/merger.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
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
               PerfStream& stream, OutputFiles& output)
    : output_(output),
      limit_(output.recording(), plan.settings.max_size),
      file_(output.recording(), output.partial_path(),
            describe_file(stream, count_unwound_events(plan, command)),
            {.own_kinds = own_kinds(plan, has_waits),
             .compression_level = plan.from_user.compression_level,
             .has_rounds = !plan.from_user.overwrites},
            limit_),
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
  write_preamble(job, plan, command);
  limit_.update(size());
  const auto own_pid = static_cast<uint32_t>(getpid());
  snapshots_.write_name(own_pid, own_pid, "weave-counters", clock().now());
  stream.deliver_to([this](const perfdata::Record& record, std::string_view bytes) {
    perf_records_.add(record, bytes);
  });
}

// The recording has the host and the formats too, but at its end. With these copies, a report can
// read one that was cut off.
void Merger::write_preamble(const RecordJob& job, const Plan& plan, const PerfCommand& command) {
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
  output_.append(chunks);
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
  side_chunks_.add_wakeups(wakeups);
  write_side_chunks();
}

void Merger::write_side_chunks() {
  const size_t bytes = side_chunks_.bytes().size();
  try {
    if (bytes > 0 && failure().empty() && limit_.take(bytes)) output_.append(side_chunks_);
  } catch (const Error& error) {
    failure_ = error.what();
  }
  side_chunks_.clear();
}

void Merger::advance_to(uint64_t perf_time) {
  resolver_.run_until(perf_time);
  limit_.update(size());
}

// The fingerprint is written as early as it can be, in case we are killed.
void Merger::flush() {
  file_.flush();
  if (has_fingerprint_ || !file_.writer().has_final_fingerprint()) return;
  write_fingerprint();
}

void Merger::write_fingerprint() {
  has_fingerprint_ = true;
  perfdata::SideChunks chunks;
  chunks.add_fingerprint(file_.writer().fingerprint());
  try {
    output_.append(chunks);
  } catch (const Error& error) {
    if (failure_.empty()) failure_ = error.what();
  }
}

void Merger::finish() {
  resolver_.run_until(UINT64_MAX);
  file_.flush();
  if (!has_fingerprint_) write_fingerprint();
  try {
    perfdata::SideChunks names;
    resolver_.save_names(output_.owner(), names);
    append_if_allowed(names);
  } catch (const Error& error) {
    if (failure().empty()) failure_ = error.what();
  }
}

void Merger::append_if_allowed(const perfdata::SideChunks& chunks) {
  if (limit_.allows_final_size(size() + chunks.bytes().size())) return output_.append(chunks);
  print_message(
      fmt::format("warning: {} bytes of functions' names do not fit within --max-size, so report "
                  "on this machine",
                  chunks.bytes().size()));
}

}  // namespace weave::record
