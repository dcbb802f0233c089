#include "record/capture.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include <cstdlib>

#include "base/clock.h"
#include "base/text.h"
#include "counters/source_list.h"
#include "counters/source_set.h"
#include "counters/sources/processes.h"
#include "emit/recorder_api.h"
#include "record/child.h"
#include "record/perf_command.h"
#include "record/ranks.h"
#include "record/tracefs.h"
#include "symbols/saved_symbols.h"

namespace weave::record {
namespace {

using namespace std::chrono_literals;

// perf is made to write its buffers this often, which bounds what is lost if it is killed.
constexpr uint64_t kPerfFlushIntervalNs = 500'000'000;

// The fingerprint covers the first 256 KiB of records, so it is final once perf has written those.
// They follow a header that grows with the number of CPUs, and this size leaves room for it.
constexpr off_t kSizeWithFinalFingerprint = 4 << 20;

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

off_t size_of_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0;
}

}  // namespace

Capture::Capture(const RecordJob& job, const std::optional<User>& user)
    : job_(job),
      permission_(find_permission()),
      transport_(job.settings.transport, permission_),
      output_(job.settings, user),
      rings_(wanted_streams(job.settings)) {}

Capture::~Capture() = default;

void Capture::prepare_for_command() {
  const config::Settings& settings = job_.settings;
  // The relay finds us through the same variables as the command, so they are set before its fork.
  export_session();
  relay_.emplace(transport_.name());
  check_in_.emplace();
  export_adapters(*check_in_, settings.hsa);
  if (!job_.command.empty()) counters::ask_job_to_count(settings);
  // This makes CPython 3.12 and later show its functions in native stacks.
  if (settings.python && settings.call_graph != "none" && permission_.access != PerfAccess::kNone)
    setenv("PYTHONPERFSUPPORT", "1", /*overwrite=*/0);

  const std::string& reasons = transport_.fallback_reasons();
  print_message(fmt::format("recording to {}; transport: {}{}", output_.path(), transport_.name(),
                            reasons.empty() ? "" : " (" + reasons + ")"));
}

// Tells libweave, in every process that we start from now on, how to reach this recorder.
void Capture::export_session() const {
  setenv(emit::kSessionVariable, session_.path().c_str(), 1);
  setenv(emit::kTransportVariable, transport_.name().c_str(), 1);
}

void Capture::attach(const std::vector<uint32_t>& pids) {
  try {
    raise_descriptor_limit();
    PerfTarget target;
    target.is_before_exec = job_.pids.empty() && !pids.empty();
    // perf follows children that are born later, but must be told of those that exist already.
    for (const auto& [pid, depth] : sources::living_members({.roots = pids}))
      target.pids.push_back(std::to_string(pid));
    if (!target.pids.empty() && !transport_.is_side())
      target.pids.push_back(std::to_string(relay_->pid()));
    const PerfCommand command = make_perf_command(job_.settings, permission_, transport_, target);

    write_preamble(command.tracepoints);
    if (transport_.is_side()) receive_relay_ring();
    // perf is slow to start, so the sources are opened in the meantime.
    if (permission_.access != PerfAccess::kNone) perf_.emplace(command.argv);
    start_sampler(pids);
    if (perf_) wait_for_perf();
    if (!perf_) output_.write_empty_recording();
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// perf saves the host and the tracepoints' formats only when it exits. We save them at the start,
// so that the recording can be read even if perf is killed.
void Capture::write_preamble(const std::vector<std::string>& tracepoints) {
  perfdata::SideChunks chunks;
  utsname host{};
  uname(&host);
  chunks.add_host({.name = host.nodename, .kernel_release = host.release, .arch = host.machine});
  // CLOCK_BOOTTIME is read first, as it is wherever else we compare clocks.
  chunks.add_clocks({.boottime = now_ns(),
                     .monotonic = clock_ns(CLOCK_MONOTONIC),
                     .realtime = clock_ns(CLOCK_REALTIME)});
  if (const std::optional<uint32_t> rank = own_rank()) chunks.add_rank(*rank);
  for (const std::string& name : tracepoints)
    chunks.add_tracepoint_format(name.substr(0, name.find(':')), tracepoint_format(name));
  if (job_.memory_map) chunks.add_memory_map(*job_.memory_map);
  if (transport_.is_side()) Rings::add_formats(chunks);
  output_.append(chunks);
}

// A process hands over its ring when it first emits. We make the relay do so now, while nothing
// else is waiting for us. The record itself is dropped, since we are not recording yet.
void Capture::receive_relay_ring() {
  emit_recording_state(false);
  relay_->wait_until_emitted();
  serve_requests();
}

void Capture::start_sampler(const std::vector<uint32_t>& pids) {
  sources::OnWakeup on_wakeup;
  if (perf_ && job_.settings.scheduling) {
    on_wakeup = [this](const perfdata::OutsideWakeup& wakeup) {
      const std::lock_guard lock(wakeups_mutex_);
      wakeups_.push_back(wakeup);
    };
  }
  const auto send = [this](std::span<const weave_source_record> records) {
    relay_->send(records);
    container_files_.note_active_processes(records);
  };
  sampler_.emplace(counters::open_sources(job_.settings, pids, on_wakeup),
                   job_.settings.sampler_cpus, send);
}

// Returns once perf answers its first command. If perf has exited instead, an unprivileged user can
// still get the GPU's records and the counters, so we go on without it. With privilege, or with
// arguments that the user gave for perf, its failure is an error.
void Capture::wait_for_perf() {
  if (perf_->disable()) return;
  const std::string why = perf_->stop();
  perf_.reset();
  if (permission_.access == PerfAccess::kTracepoints || !job_.settings.perf_arguments.empty())
    throw Error("{}", why.empty() ? "perf ended at once" : why);
  permission_ = {.access = PerfAccess::kNone,
                 .remedy = "perf would not start for this user; use sudo"};
}

void Capture::set_recording(bool recording) {
  if (recording == recording_ || !sampler_) return;
  if (recording) {
    resume();
  } else {
    pause();
  }
}

// perf and the rings are turned on before the sampler, so that its first readings are recorded.
void Capture::resume() {
  if (perf_) perf_->enable();
  drain_to_side_file();  // This discards what arrived during the pause.
  recording_ = true;
  if (was_paused_) emit_recording_state(true);
  sampler_->set_recording(true);
  relay_->wait_until_emitted();
}

// perf and the rings are turned off after the sampler, so that its last readings are recorded.
void Capture::pause() {
  emit_recording_state(false);
  sampler_->set_recording(false);
  relay_->wait_until_emitted();
  drain_to_side_file();
  if (perf_ && !perf_->disable_with_timeout())
    print_message("warning: perf cannot keep up, and will pause only once it has caught up");
  recording_ = false;
  was_paused_ = true;
}

// A report learns from this gauge when each pause began and ended.
void Capture::emit_recording_state(bool recording) {
  weave_source_record record{};
  record.ts = now_ns();
  record.value = recording ? 1 : 0;
  record.flags = WEAVE_SAMPLE_GAUGE;
  set_text(record.source, WEAVE_RECORDER_SOURCE);
  set_text(record.name, "recording");
  relay_->send({&record, 1});
}

std::vector<pollfd> Capture::descriptors() const {
  return {poll_for_input(session_.fd()), poll_for_input(check_in_->socket().get()),
          poll_for_input(perf_ ? perf_->messages_fd() : -1)};
}

// Writers do not wake us, so their rings must be drained often enough that they do not fill.
std::chrono::milliseconds Capture::serve_interval() const { return rings_.empty() ? 250ms : 20ms; }

bool Capture::owns_process(pid_t pid) const {
  return pid == relay_->pid() || (perf_ && pid == perf_->pid());
}

void Capture::serve() {
  serve_requests();
  check_in_->receive();
  drain_to_side_file();
  const uint64_t max_size = job_.settings.max_size;
  if (max_size != 0 && output_.total_size() >= max_size) ended_by_ = "--max-size";
  // Without perf there are no stacks, and so no need for a container's symbols.
  if (!perf_) return;
  container_files_.open_new_files();
  serve_perf();
}

void Capture::serve_requests() {
  session_.serve({.on_ring = [&](uint32_t pid, Fd ring) { rings_.add(pid, ring); },
                  .on_set_recording =
                      [&](bool recording) {
                        set_recording(recording);
                        return has_ended() ? EIO : 0;
                      }});
}

void Capture::serve_perf() {
  perf_->forward_messages();
  if (perf_->has_ended() && ended_by_.empty()) ended_by_ = "perf";
  const uint64_t now = now_ns();
  if (now - perf_flushed_at_ < kPerfFlushIntervalNs) return;
  perf_flushed_at_ = now;
  perf_->flush();
  // The fingerprint is written as early as it can be, in case we are killed.
  if (has_fingerprint_ || size_of_file(output_.partial_path()) <= kSizeWithFinalFingerprint) return;
  try {
    write_fingerprint();
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// Empties the rings and the list of wake-ups. What they held is saved only while we are recording.
void Capture::drain_to_side_file() {
  drained_.clear();
  rings_.drain(drained_);
  std::vector<perfdata::OutsideWakeup> wakeups;
  {
    const std::lock_guard lock(wakeups_mutex_);
    wakeups.swap(wakeups_);
  }
  if (!recording_ || !failure_.empty()) return;
  try {
    output_.append(drained_);
    if (wakeups.empty()) return;
    perfdata::SideChunks chunks;
    chunks.add_wakeups(wakeups);
    output_.append(chunks);
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

void Capture::write_fingerprint() {
  has_fingerprint_ = true;
  perfdata::SideChunks chunks;
  chunks.add_fingerprint_of(output_.partial_path());
  output_.append(chunks);
}

RecordResult Capture::finish(const std::string& failure) {
  output_.announce_end();
  RecordResult result;
  result.path = output_.partial_path();
  result.ended_by = ended_by_;
  result.permission = permission_;

  serve_requests();
  if (sampler_) {
    sampler_->set_recording(false);
    relay_->wait_until_emitted();
    drain_to_side_file();
    result.sources = sampler_->outcomes();
    sampler_.reset();
  }
  if (perf_) note_failure(perf_->stop());
  note_failure(failure);

  try {
    complete_side_file(result.sources);
    if (failure_.empty()) {
      output_.commit();
      result.path = output_.path();
    }
  } catch (const Error& error) {
    note_failure(error.what());
  }
  result.failure = failure_;
  result.adapter_seen = check_in_->receive().count > 0;
  return result;
}

// Each part is written by itself and the small ones come first, so that a full disk keeps the most.
void Capture::complete_side_file(const std::vector<SourceOutcome>& sources) {
  for (const SourceOutcome& source : sources) {
    if (source.present) continue;
    perfdata::SideChunks absence;
    absence.add_absence({.stream = source.name, .cause = source.text});
    output_.append(absence);
  }
  if (!has_fingerprint_) write_fingerprint();
  container_files_.save(output_);
  if (!perf_) return;
  perfdata::SideChunks symbols;
  symbols::save_symbols(output_.partial_path(), symbols);
  output_.append(symbols);
}

// An empty text is no failure.
void Capture::note_failure(const std::string& failure) {
  if (failure_.empty()) failure_ = failure;
}

}  // namespace weave::record
