#include "session/capture.h"

#include <sys/resource.h>
#include <sys/utsname.h>

#include <filesystem>

#include "base/text.h"
#include "session/gpu_sources.h"
#include "session/ranks.h"

namespace weave::session {
namespace {

using namespace std::chrono_literals;

// A killed perf loses no more than this.
constexpr uint64_t kFlushNs = 500'000'000;
// The fingerprint is of the first 256 KiB of records, which follow a header that grows with the
// CPUs.
constexpr uint64_t kSettledBytes = 4 << 20;

std::string export_session(const Broker& broker, const Transport& transport) {
  setenv(emit::kSessionVariable, broker.path().c_str(), 1);
  setenv(emit::kTransportVariable, transport.name().c_str(), 1);
  return transport.name();
}

// A killed perf writes none of this.
std::string describe(const Words& tracepoints) {
  utsname here{};
  uname(&here);
  std::string chunks =
      side::chunk(side::kHost, side::pair(here.nodename, side::pair(here.release, here.machine)));
  // BOOTTIME first, as in every pair of readings.
  chunks += side::chunk(
      side::kClocks,
      side::bytes_of(side::Clocks{now_ns(), clock_ns(CLOCK_MONOTONIC), clock_ns(CLOCK_REALTIME)}));
  if (const auto rank = own_rank()) chunks += side::chunk(side::kRank, side::bytes_of(*rank));
  for (const std::string& name : tracepoints)
    chunks += side::chunk(side::kFormat,
                          side::pair(name.substr(0, name.find(':')), tracepoint_format(name)));
  return chunks;
}

void raise_descriptor_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

}  // namespace

Capture::Capture(const RecordJob& job, const std::optional<User>& user)
    : job_(job),
      permission_(find_permission()),
      transport_(job.settings.transport, permission_),
      output_(job.settings, user),
      relay_(export_session(broker_, transport_)),
      adapters_(job.settings.hsa),
      rings_(wanted_streams(job.settings)) {
  if (!job.command.empty()) ask_job_to_count(job.settings);
  if (job.settings.python && job.settings.call_graph != "none" &&
      permission_.access != PerfAccess::kNone)
    setenv("PYTHONPERFSUPPORT", "1", 0);
  tell(fmt::format("recording to {}; transport: {}{}", output_.path(), transport_.name(),
                   transport_.reasons().empty() ? "" : " (" + transport_.reasons() + ")"));
}

void Capture::guard(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    if (failure_.empty()) failure_ = error.what();
  }
}

void Capture::attach(const std::vector<uint32_t>& pids) {
  guard([&] {
    raise_descriptor_limit();
    // Children that are born later are followed, but perf must be told of those that live.
    Words targets;
    for (const auto& [pid, depth] : sources::living_members({.roots = pids}))
      targets.push_back(std::to_string(pid));
    if (!targets.empty() && !transport_.is_side()) targets.push_back(std::to_string(relay_.pid()));
    const PerfCommand command(job_.settings, permission_, transport_, join(targets, ","),
                              job_.pids.empty() && !pids.empty());
    output_.append(describe(command.tracepoints) + job_.machine_chunks +
                   (transport_.is_side() ? Rings::formats() : ""));
    if (transport_.is_side()) {
      // Has the relay hand over its ring now, while nothing else waits on us.
      note_state(false);
      relay_.wait();
      serve_requests();
    }

    if (permission_.access != PerfAccess::kNone) perf_.emplace(command.words);
    start_sampler(pids);
    if (perf_ && !perf_->disable()) {
      const std::string why = perf_->stop();
      perf_.reset();
      // With no privilege, perf was only ever a bonus.
      if (permission_.access == PerfAccess::kTracepoints || !job_.settings.perf_arguments.empty())
        throw Error("{}", why.empty() ? "perf ended at once" : why);
      permission_ = {PerfAccess::kNone, "perf would not start for this user; use sudo"};
    }
    if (!perf_) output_.write_empty_recording();
  });
}

void Capture::start_sampler(const std::vector<uint32_t>& pids) {
  sources::OnWakeup on_wakeup;
  if (perf_ && job_.settings.scheduling) {
    on_wakeup = [this](const side::Wakeup& wakeup) {
      const std::lock_guard lock(wakeups_mutex_);
      wakeups_ += side::bytes_of(wakeup);
    };
  }
  sampler_.emplace(open_sources(job_.settings, pids, on_wakeup), job_.settings.sampler_cpus,
                   [this](auto records) {
                     relay_.send(records);
                     uint32_t last = 0;
                     for (const weave_source_record& record : records) {
                       if ((record.flags & WEAVE_SAMPLE_PROCESS) != 0 &&
                           std::exchange(last, record.device) != record.device)
                         containers_.note_activity(last);
                     }
                   });
}

// Tells the report when a pause began or ended.
void Capture::note_state(bool recording) {
  weave_source_record record{};
  record.ts = now_ns();
  record.value = recording ? 1 : 0;
  record.flags = WEAVE_SAMPLE_GAUGE;
  set_text(record.source, WEAVE_RECORDER_SOURCE);
  set_text(record.name, "recording");
  relay_.send({&record, 1});
}

void Capture::set_recording(bool recording) {
  if (recording == recording_ || !sampler_) return;
  if (recording) {
    if (perf_) perf_->enable();
    drain_rings();
    recording_ = true;
  }
  if (!recording || was_paused_) note_state(recording);
  sampler_->set_recording(recording);
  relay_.wait();
  if (!recording) {
    drain_rings();
    if (perf_ && !perf_->pause())
      tell("warning: perf cannot keep up, and will pause only once it has caught up");
    recording_ = false;
    was_paused_ = true;
  }
}

void Capture::drain_rings() {
  const std::string_view chunks = rings_.drain();
  std::string wakeups;
  {
    const std::lock_guard lock(wakeups_mutex_);
    wakeups.swap(wakeups_);
  }
  if (!recording_ || !failure_.empty()) return;
  guard([&] {
    output_.append(chunks);
    if (!wakeups.empty()) output_.append(side::chunk(side::kWakeups, wakeups));
  });
}

void Capture::serve_requests() {
  broker_.serve({.on_ring = [&](uint32_t pid, Fd ring) { rings_.add(pid, ring); },
                 .on_switch =
                     [&](bool recording) {
                       set_recording(recording);
                       return is_over() ? EIO : 0;
                     }});
}

std::vector<pollfd> Capture::descriptors() const {
  return {{broker_.fd(), POLLIN, 0},
          {adapters_.socket().get(), POLLIN, 0},
          {perf_ ? perf_->messages() : -1, POLLIN, 0}};
}

std::chrono::milliseconds Capture::patience() const { return rings_.empty() ? 250ms : 20ms; }

void Capture::tie_side_file() {
  tied_ = true;
  output_.append(
      side::chunk(side::kFingerprint, side::bytes_of(job_.fingerprint(output_.partial()))));
}

void Capture::work() {
  serve_requests();
  adapters_.receive_check_ins();
  drain_rings();
  const uint64_t limit = job_.settings.max_size;
  if (limit != 0 && output_.size() >= limit) ended_by_ = "--max-size";
  if (!perf_) return;
  containers_.look();
  perf_->listen();
  if (perf_->has_ended() && ended_by_.empty()) ended_by_ = "perf";
  if (const uint64_t now = now_ns(); now - flushed_at_ >= kFlushNs) {
    flushed_at_ = now;
    perf_->flush();
    std::error_code unknown;
    if (!tied_ && std::filesystem::file_size(output_.partial(), unknown) > kSettledBytes &&
        !unknown)
      guard([&] { tie_side_file(); });
  }
}

Recorded Capture::finish(const std::string& failure) {
  output_.announce_end();
  Recorded result = {output_.partial(), "", ended_by_, permission_, false, {}};
  serve_requests();
  if (sampler_) {
    sampler_->set_recording(false);
    relay_.wait();
    drain_rings();
    result.sources = sampler_->outcomes();
    sampler_.reset();
  }
  if (const std::string why = perf_ ? perf_->stop() : ""; failure_.empty()) failure_ = why;
  if (failure_.empty()) failure_ = failure;
  guard([&] {
    for (const Sampler::Outcome& source : result.sources) {
      if (!source.present)
        output_.append(side::chunk(side::kAbsent, side::pair(source.name, source.text)));
    }
    if (!tied_) tie_side_file();
    containers_.save([&](std::string_view chunk) { output_.append(chunk); });
    if (perf_) output_.append(job_.closing_chunks(output_.partial()));
    if (!failure_.empty()) return;
    output_.commit();
    result.path = output_.path();
  });
  result.failure = failure_;
  result.adapter_seen = adapters_.receive_check_ins().count > 0;
  return result;
}

}  // namespace weave::session
