#include "record/capture.h"

#include <sys/resource.h>

#include <algorithm>
#include <cstdlib>
#include <set>
#include <thread>
#include <utility>

#include "adapters/common/environment.h"
#include "base/clock.h"
#include "base/text.h"
#include "counters/amd_counters.h"
#include "counters/source_set.h"
#include "counters/sources/processes.h"
#include "emit/recorder_api.h"
#include "record/child.h"
#include "record/file_destination.h"

namespace weave::record {
namespace {

using namespace std::chrono_literals;

// The longest that a record waits for perf to catch up. With the intervals in capture.h, this keeps
// what is lost if we are killed, or perf is, within two seconds.
constexpr uint64_t kLongestDelayNs = 1'000'000'000;
// A wait that has lasted this long is recorded without waiting for its end.
constexpr uint64_t kLongWaitNs = 100'000'000;
// A process that has been stopped never says which of its work is stuck.
constexpr uint64_t kLongestAnswerNs = 500'000'000;

// Root may also raise the hard limit.
void raise_descriptor_limit() {
  const rlim_t most = to_number(read_value("/proc/sys/fs/nr_open")).value_or(0);
  rlimit limit = {.rlim_cur = most, .rlim_max = most};
  if (most != 0 && setrlimit(RLIMIT_NOFILE, &limit) == 0) return;
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

std::vector<uint32_t> with_descendants(const std::vector<uint32_t>& pids) {
  std::vector<uint32_t> all;
  for (const auto& [pid, depth] : sources::living_members({.roots = pids})) all.push_back(pid);
  return all;
}

// Only the adapters of a command that we start can tell us which GPUs it uses. One who names
// metrics gets them from the job's very start, and so does not wait for that.
counters::GpuChoice choose_gpus(const RecordJob& job, const Plan& plan) {
  counters::GpuChoice choice;
  if (!plan.follows_job) return choice;
  for (const uint32_t pid : job.pids) choice.masks.push_back(counters::GpuMasks::of_process(pid));
  if (!job.pids.empty()) return choice;
  choice.masks.push_back(counters::GpuMasks::of_this_process());
  if (!job.settings.gpu_tracing || !job.settings.gpu_metrics.empty()) return choice;
  if (job.settings.adapters.cuda) choice.traced_vendors.insert(sources::GpuVendor::kNvidia);
  if (job.settings.adapters.rocm) choice.traced_vendors.insert(sources::GpuVendor::kAmd);
  return choice;
}

}  // namespace

bool Capture::Interval::is_due() {
  const uint64_t now = now_ns();
  if (now - last_due_at < length_ns) return false;
  last_due_at = now;
  return true;
}

Capture::Capture(const RecordJob& job, const std::optional<User>& user)
    : job_(job),
      plan_(job),
      owner_(user ? user->uid : geteuid()),
      container_files_(/*with_binaries=*/plan_.call_graph == CallGraph::kDwarf) {
  FileOptions files = {.path = job.settings.output,
                       .folder = job.settings.output_dir,
                       .owner = user,
                       .compression_level = plan_.from_user.compression_level};
  if (!plan_.keeps_window()) {
    destination_ = std::make_unique<FileDestination>(files, job.settings.max_size);
    return;
  }
  if (job.is_live) {
    files = {.path = session_.folder() + "/interval"};
    // A dump waits for three or four of perf's flushes, and must be written before the next is due.
    const auto interval_ns = static_cast<uint64_t>(job.settings.flight.last.count());
    perf_flushes_.length_ns = std::min(perf_flushes_.length_ns, interval_ns / 10);
  }
  auto flight = std::make_unique<FlightRecorder>(job, std::move(files));
  flight_ = flight.get();
  destination_ = std::move(flight);
}

Capture::~Capture() = default;

void Capture::prepare_for_command() {
  const config::Settings& settings = job_.settings;
  export_session();
  check_in_.emplace();
  export_adapters(*check_in_, settings.adapters);
  if (!job_.command.empty()) counters::ask_job_to_count(settings);
  if (!settings.python) setenv(adapters::kNoPythonVariable, "1", /*overwrite=*/1);
  // Where perf takes the launches' stacks, only this gives them Python functions, from 3.12 on.
  const bool perf_takes_stacks =
      plan_.call_graph != CallGraph::kWhole && plan_.call_graph != CallGraph::kNone;
  if (settings.python && perf_takes_stacks) setenv("PYTHONPERFSUPPORT", "1", /*overwrite=*/0);

  const std::string& reasons = plan_.transport.fallback_reasons();
  if (job_.is_live) return;
  print_message(
      fmt::format("{}; transport: {}{}",
                  flight_ != nullptr ? flight_->describe() : "recording to " + settings.output,
                  plan_.transport.name(), reasons.empty() ? "" : " (" + reasons + ")"));
}

// Tells libweave, in every process that we start from now on, how to reach this recorder.
void Capture::export_session() const {
  const ChosenTransport& transport = plan_.transport;
  setenv(emit::kSessionVariable, session_.path().c_str(), 1);
  setenv(emit::kTransportVariable,
         transport.uses_rings() ? emit::kRingTransportName : transport.name().c_str(), 1);
  setenv(emit::kStreamsVariable, std::to_string(plan_.wanted_streams()).c_str(), 1);
}

void Capture::attach(const std::vector<uint32_t>& pids) {
  pids_ = pids;
  is_before_exec_ = job_.pids.empty() && !pids.empty();
  try {
    raise_descriptor_limit();
    const PerfCommand command = make_perf_command(plan_, prepare_target());
    if (command.misses_new_threads) {
      print_message(
          "warning: perf cannot follow this many threads on every CPU, so threads that "
          "start from now on get no CPU samples. Root has no such limit.");
    }
    stream_.emplace();
    // perf is slow to start, so the sources are opened in the meantime.
    if (plan_.permission.access != PerfAccess::kNone) perf_.emplace(command.argv, *stream_);
    start_sampler();
    if (perf_) wait_for_perf();
    if (!perf_) stream_.emplace();
    merger_.emplace(job_, plan_, command, wait_tracer_ != nullptr, *stream_, *destination_);
    if (flight_ != nullptr) flight_->set_clock(merger_->clock());
    if (plan_.wants_poller()) start_poller();
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// Without the cgroup or the tracer the same things are recorded, at a higher cost to the job.
PerfTarget Capture::prepare_target() {
  PerfTarget target;
  try {
    if (plan_.wants_cgroup()) target.cgroup = cgroup_.emplace(pids_).name();
  } catch (const Error& error) {
    print_message(fmt::format("note: each thread gets perf events of its own: {}", error.what()));
  }
  // Children that are born later are followed anyway, but not those that exist already.
  const std::vector<uint32_t> members = with_descendants(pids_);
  for (const uint32_t pid : members) {
    target.pids.push_back(std::to_string(pid));
    target.threads += list_folder(fmt::format("/proc/{}/task", pid)).size();
  }
  try {
    if (plan_.wants_wait_tracer()) {
      wait_tracer_ = WaitTracer::open(
          members, [this](Bytes message) { merger_->waits().add_message(message); });
    }
  } catch (const Error& error) {
    print_message(fmt::format("note: {}: {}",
                              plan_.permission.perf_opens_tracepoints()
                                  ? "every wait gets a short stack from perf"
                                  : "waits get no stacks from the kernel",
                              error.what()));
  }
  target.has_wait_tracer = wait_tracer_ != nullptr;
  // With neither BPF nor perf's tracepoints, waits are recorded as they are for a plain user.
  if (!wait_tracer_ && !plan_.permission.perf_opens_tracepoints())
    plan_.permission.access = std::min(plan_.permission.access, PerfAccess::kKernelSamples);
  return target;
}

void Capture::start_sampler() {
  sources::OnWakeup on_wakeup;
  if (perf_ && job_.settings.scheduling && !wait_tracer_) {
    on_wakeup = [this](const perfdata::OutsideWakeup& wakeup) {
      const std::lock_guard lock(inbox_mutex_);
      inbox_.wakeups.push_back(wakeup);
    };
  }
  const auto send = [this](std::span<const weave_source_record> readings) {
    const std::lock_guard lock(inbox_mutex_);
    inbox_.readings.insert(inbox_.readings.end(), readings.begin(), readings.end());
  };
  const auto on_gpu_source = [this](const catalog::Catalog& catalog) {
    const std::lock_guard lock(inbox_mutex_);
    for (size_t device = 0; device < catalog.identities.size(); ++device) {
      const catalog::GpuIdentity& identity = catalog.identities[device];
      inbox_.counted_gpus.push_back({.pmu = catalog.pmu,
                                     .instance = catalog.devices[device],
                                     .uuid = identity.uuid,
                                     .pci_address = identity.pci_address});
    }
  };
  sampler_.emplace(
      counters::open_sources(job_.settings, pids_, on_wakeup, choose_gpus(job_, plan_)),
      job_.settings.sampler_cpus, send, on_gpu_source);
}

void Capture::start_poller() {
  const config::Settings& settings = job_.settings;
  const bool kernel_gives_stacks = plan_.permission.access == PerfAccess::kTracepoints;
  poller_.emplace(pids_, PollOptions{.frequency = settings.cpu_frequency,
                                     .reads_python = settings.python,
                                     .reads_waits = settings.scheduling,
                                     .kernel_gives_stacks = kernel_gives_stacks,
                                     .cpus = settings.sampler_cpus});
}

// If perf does not start, an unprivileged user can still get the GPU's records and the counters, so
// we go on without it. With privilege, or with arguments that the user gave for perf, its failure
// is an error.
void Capture::wait_for_perf() {
  if (perf_->wait_for_start()) return;
  const std::string why = perf_->stop().failure;
  perf_.reset();
  if (plan_.permission.access == PerfAccess::kTracepoints || !job_.settings.perf_arguments.empty())
    throw Error("{}", why.empty() ? "perf did not start" : why);
  plan_.permission = {.access = PerfAccess::kNone,
                      .remedy = "perf would not start for this user; use sudo"};
}

void Capture::note_command_started() {
  is_before_exec_ = false;
  if (poller_) poller_->set_recording(recording_);
}

void Capture::note_job_end(const perfdata::JobEnd& end) {
  perfdata::SideChunks chunks;
  chunks.add_job_end(end);
  if (merger_) destination_->add_facts(chunks);
}

void Capture::set_recording(bool recording) {
  if (recording == recording_ || !merger_) return;
  if (recording) {
    resume();
  } else {
    pause();
  }
}

// The processes are described after perf is enabled, so that no change falls between the two.
void Capture::resume() {
  drain();  // This discards what arrived during the pause.
  recording_ = true;
  const uint64_t resumed_at = merger_->resume();
  if (perf_ && !perf_->set_enabled(true))
    print_message("warning: perf does not answer, and will record only once it does");
  if (wait_tracer_) wait_tracer_->set_recording(true);
  for (const uint32_t pid : plan_.follows_job ? with_descendants(pids_) : sources::all_pids())
    merger_->describe_process(pid, is_before_exec_ && pid == pids_[0], resumed_at);
  if (was_paused_) mark_recording_state(true);
  if (flight_ != nullptr) flight_->set_recording(true);
  sampler_->set_recording(true);
  if (poller_ && !is_before_exec_) poller_->set_recording(true);
}

void Capture::pause() {
  mark_recording_state(false);
  if (flight_ != nullptr) flight_->set_recording(false);
  sampler_->set_recording(false);
  if (poller_) poller_->set_recording(false);
  stop_tracing_waits();
  drain();
  merger_->pause();
  if (perf_ && !perf_->set_enabled(false))
    print_message("warning: perf cannot keep up, and will pause only once it has caught up");
  recording_ = false;
  was_paused_ = true;
}

void Capture::stop_tracing_waits() {
  if (!wait_tracer_) return;
  wait_tracer_->set_recording(false);
  report_open_waits(UINT64_MAX);
}

void Capture::report_open_waits(uint64_t before) {
  try {
    if (wait_tracer_) wait_tracer_->report_open_waits(before);
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// A report learns from this gauge when each pause began and ended.
void Capture::mark_recording_state(bool recording) {
  weave_source_record record{};
  record.ts = now_ns();
  record.value = recording ? 1 : 0;
  record.flags = WEAVE_SAMPLE_GAUGE;
  set_text(record.source, WEAVE_RECORDER_SOURCE);
  set_text(record.name, "recording");
  merger_->add_readings({&record, 1});
}

std::vector<pollfd> Capture::descriptors() const {
  std::vector<pollfd> fds = {poll_for_input(check_in_->socket().get())};
  for (const int fd : session_.descriptors()) fds.push_back(poll_for_input(fd));
  if (perf_)
    fds.insert(fds.end(), {poll_for_input(perf_->messages_fd()), poll_for_input(stream_->fd())});
  return fds;
}

// Nothing that writes to a ring wakes us, so we must come often enough that none of them fills.
std::chrono::milliseconds Capture::serve_interval() const {
  return rings_.empty() && !wait_tracer_ ? 200ms : 25ms;
}

void Capture::serve() {
  serve_requests();
  receive_check_ins();
  if (!merger_) return;
  if (perf_ && perf_flushes_.is_due()) perf_written_until_ = perf_->flush(merger_->clock().now());
  const bool is_flush_due = file_flushes_.is_due();
  if (is_flush_due) {
    rings_.find_abandoned();
    if (recording_) report_open_waits(merger_->clock().boottime_now() - kLongWaitNs);
  }
  if (perf_) serve_perf();
  drain();
  const uint64_t now = merger_->clock().now();
  const uint64_t written_until = perf_ ? std::max(perf_written_until_, now - kLongestDelayNs) : now;
  merger_->advance_to(written_until);
  destination_->check_limits();
  if (is_flush_due) merger_->flush();
  if (flight_ != nullptr) serve_flight_recorder(written_until - merger_->clock().from_boottime(0));

  note_failure(destination_->failure());
  note_failure(stream_->failure());
  if (ended_by_.empty()) ended_by_ = destination_->limit_reached();
}

// Asks for the present stack of every thread, and for the work that is stuck. A live view has no
// use for either.
void Capture::start_looking_at_job() {
  if (job_.is_live) return;
  if (poller_) poller_->poll_every_thread();
  rings_.ask_for_exact_unfinished_work();
  answers_due_at_ = now_ns() + kLongestAnswerNs;
}

bool Capture::has_looked_at_job() {
  if (poller_ && poller_->is_polling_every_thread()) return false;
  return now_ns() >= answers_due_at_ || !rings_.awaits_exact_unfinished_work();
}

// flight_recorder.h describes the phases of a dump.
void Capture::serve_flight_recorder(uint64_t written_until) {
  if (stall_checks_.is_due()) {
    const bool is_late = !plan_.transport.uses_rings();
    flight_->look_for_stalls(rings_, is_late ? written_until : merger_->clock().boottime_now());
  }
  if (flight_->begin_dump()) start_looking_at_job();
  if (flight_->is_looking_at_job() && has_looked_at_job()) {
    const uint64_t end = flight_->end_window();
    if (recording_) report_open_waits(end);
    sampler_->catch_up();
  }
  if (!flight_->is_ready_to_write(written_until)) return;
  perfdata::SideChunks facts = describe_absences(sampler_->outcomes());
  container_files_.save([&](const perfdata::SideChunks& file) { facts.append(file); });
  flight_->write_dump(rings_, std::move(facts),
                      job_.is_live ? std::nullopt : std::optional(merger_->needed_symbols()));
}

void Capture::serve_requests() {
  const auto take_ring = [&](uint32_t pid, Fd ring) {
    has_received_ring_ = true;
    rings_.add(pid, ring);
  };
  const auto start_or_pause = [&](bool recording) {
    set_recording(recording);
    return has_ended() ? EIO : 0;
  };
  const auto dump = [&] { return flight_ != nullptr ? flight_->request_by_job() : ENOTSUP; };
  session_.serve({.on_ring = take_ring, .on_set_recording = start_or_pause, .on_dump = dump});
}

const CheckIns& Capture::receive_check_ins() {
  const CheckIns& check_ins = check_in_->receive();
  if (sampler_) sampler_->follow_job(check_ins.count > 0, check_ins.gpus);
  return check_ins;
}

// perf exits by itself when the threads that it was attached to have ended, or have run a setuid
// program. The recording goes on without it.
void Capture::serve_perf() {
  stream_->read();
  perf_->forward_messages();
  if (!perf_->has_ended()) return;
  const PerfProcess::Outcome outcome = perf_->stop();
  perf_.reset();
  note_failure(outcome.failure);
  if (outcome.was_interrupted && ended_by_.empty()) ended_by_ = "a signal to perf";
}

void Capture::drain() {
  merger_->drain(rings_);
  if (wait_tracer_) {
    wait_tracer_->drain();
    merger_->waits().end_batch();
  }
  if (poller_) drain_poller();
  Inbox inbox;
  {
    const std::lock_guard lock(inbox_mutex_);
    std::swap(inbox, inbox_);
  }
  if (recording_) merger_->add_wakeups(inbox.wakeups);
  if (!inbox.counted_gpus.empty()) write_counted_gpus(inbox.counted_gpus);
  if (inbox.readings.empty()) return;
  merger_->add_readings(inbox.readings);
  watch_processes(inbox.readings);
}

void Capture::drain_poller() {
  poller_->watch_threads(merger_->job_records().take_callers());
  Polls polls = poller_->take();
  for (std::string& problem : polls.problems) {
    if (python_problems_.insert(problem).second)
      print_message("warning: Python's frames are not read: " + printable(problem));
  }
  merger_->polls().add(std::move(polls));
}

// They are written at once, so that a recording that is cut short has them too.
void Capture::write_counted_gpus(const std::vector<perfdata::CountedGpu>& gpus) {
  perfdata::SideChunks chunks;
  for (const perfdata::CountedGpu& gpu : gpus) chunks.add_counted_gpu(gpu);
  destination_->add_facts(chunks);
}

// A process has a reading only if it has run. In such a reading, the device is the pid.
void Capture::watch_processes(const std::vector<weave_source_record>& readings) {
  std::set<uint32_t> active_pids;
  for (const weave_source_record& reading : readings) {
    if ((reading.flags & WEAVE_SAMPLE_PROCESS) != 0) active_pids.insert(reading.device);
  }
  if (active_pids.empty()) return;
  container_files_.open_new_files(active_pids);
  if (!cgroup_ || has_warned_of_escape_ || !cgroup_checks_.is_due()) return;
  for (const uint32_t pid : active_pids) {
    if (job_.settings.processes.contains(pid) || !cgroup_->has_left(pid)) continue;
    has_warned_of_escape_ = true;
    print_message(
        fmt::format("warning: process {} has moved to another cgroup, where perf does "
                    "not see it. Record with --no-tracing.cgroup to follow it.",
                    pid));
    return;
  }
}

// A job that outlives the recording can still be asked which of its work is stuck.
void Capture::save_unfinished_work() {
  rings_.find_abandoned();
  rings_.ask_for_exact_unfinished_work();
  answers_due_at_ = now_ns() + kLongestAnswerNs;
  while (!has_looked_at_job()) std::this_thread::sleep_for(1ms);
  perfdata::SideChunks chunks;
  chunks.add_unfinished_work(rings_.unfinished_work());
  destination_->add_facts(chunks);
}

// A job that runs on has its threads looked at, as for any other dump.
void Capture::end_flight_recording() {
  start_looking_at_job();
  while (!has_looked_at_job()) std::this_thread::sleep_for(1ms);
  flight_->end_recording(rings_);
}

RecordResult Capture::finish(const std::string& failure) {
  destination_->announce_end();
  RecordResult result;
  result.ended_by = ended_by_;
  result.check_ins = receive_check_ins();
  result.permission = plan_.permission;
  if (merger_) {
    serve_requests();
    if (flight_ != nullptr) end_flight_recording();
    sampler_->finish();
    if (flight_ == nullptr) save_unfinished_work();
    if (poller_) poller_->set_recording(false);
    stop_tracing_waits();
    rings_.find_abandoned();
    drain();
    result.sources = sampler_->outcomes();
    sampler_.reset();
    poller_.reset();
    if (perf_) note_failure(perf_->stop().failure);
    note_failure(stream_->failure());
  }
  note_failure(failure);

  if (!merger_ || (!failure.empty() && is_before_exec_)) {
    destination_->discard();
  } else {
    complete_files(result.sources);
    result.path = destination_->finish(/*has_succeeded=*/failure_.empty());
    note_failure(destination_->failure());
  }
  result.failure = failure_;
  result.awaited_rings_in_vain = plan_.transport.uses_rings() && !has_received_ring_;
  return result;
}

perfdata::SideChunks Capture::describe_absences(const std::vector<SourceOutcome>& sources) {
  perfdata::SideChunks absences;
  for (const std::string& failure : receive_check_ins().failures)
    absences.add_absence({.stream = "GPU tracing", .cause = failure});
  for (const std::string& problem : python_problems_)
    absences.add_absence({.stream = "Python frames", .cause = problem});
  for (const SourceOutcome& source : sources) {
    if (!source.present) absences.add_absence({.stream = source.name, .cause = source.text});
  }
  return absences;
}

// Each part is written by itself and the small ones come first, so that a full disk keeps the most.
// A container's perf map comes after the host's, and so replaces it.
void Capture::complete_files(const std::vector<SourceOutcome>& sources) {
  destination_->add_facts(describe_absences(sources));
  merger_->advance_to(UINT64_MAX);
  merger_->flush();
  if (job_.is_live) return;
  try {
    perfdata::SideChunks names;
    symbols::save_symbols(merger_->needed_symbols(), owner_, names);
    destination_->add_facts(names);
    container_files_.save([&](const perfdata::SideChunks& file) { destination_->add_facts(file); });
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// An empty text is no failure.
void Capture::note_failure(const std::string& failure) {
  if (failure_.empty()) failure_ = failure;
}

}  // namespace weave::record
