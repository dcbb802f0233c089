#include "record/flight_recorder.h"

#include <unistd.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "perfdata/side_paths.h"

namespace weave::record {
namespace {

using perfdata::DumpCause;
using perfdata::UnfinishedWork;

constexpr uint64_t kMiB = 1 << 20;
constexpr uint64_t kUsualMaxBytes = 128 * kMiB, kLeastMaxBytes = kMiB;
constexpr size_t kMaxWakeups = size_t{1} << 16;

// An adapter reports work, and a slow source its readings, at most this long after the window's
// end.
constexpr uint64_t kLatestRecordNs = 250'000'000;
// The waits that were open at the end are read at the next turn, and then wait for perf too.
constexpr uint64_t kLatestWaitNs = 50'000'000;

flight::TriggerOptions trigger_options(const RecordJob& job) {
  const config::FlightSettings& settings = job.settings.flight;
  return {.stall_ns = static_cast<uint64_t>(settings.on_stall.count()),
          .slow_step_factor = settings.on_slow_step,
          .step_glob = settings.step,
          .times_steps = job.is_live};
}

}  // namespace

// The files are tried now, and not only when a dump is needed.
FlightRecorder::FlightRecorder(const RecordJob& job, FileOptions files)
    : job_(job),
      files_(std::move(files)),
      window_ns_(static_cast<uint64_t>(job.settings.flight.last.count())),
      max_bytes_(job.settings.max_size != 0 ? job.settings.max_size : kUsualMaxBytes),
      triggers_(trigger_options(job)) {
  if (max_bytes_ < kLeastMaxBytes)
    throw config::UsageError("--last needs a --max-size of 1M or more");
  FileDestination(files_, 0).discard();
}

FlightRecorder::~FlightRecorder() = default;

std::string FlightRecorder::describe() const {
  return fmt::format(
      "keeping the last {:g} s in at most {} MiB; 'kill -USR2 {}' writes them to {}.1",
      static_cast<double>(window_ns_) / 1e9, max_bytes_ / kMiB, getpid(), files_.path);
}

void FlightRecorder::begin(perfdata::FileDescription description,
                           const perfdata::SideChunks& preamble) {
  description_ = std::move(description);
  facts_ = preamble;
  window_.emplace(description_, max_bytes_);
}

void FlightRecorder::set_clock(const PerfClock& clock) {
  clock_ = &clock;
  check_limits();
}

void FlightRecorder::set_recording(bool recording) {
  recording_ = recording;
  if (!recording) return;
  if (earliest_start_ == 0) earliest_start_ = now();
  triggers_.restart(now());
}

void FlightRecorder::add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) {
  wakeups_.insert(wakeups_.end(), wakeups.begin(), wakeups.end());
}

bool FlightRecorder::has_definition(weave_stream stream, uint32_t pid, uint32_t id) const {
  const flight::Role role =
      stream == WEAVE_STREAM_STACK ? flight::Role::kStack : flight::Role::kFrame;
  return window_->has_definition(role, pid, id);
}

// A live view's windows follow each other, however long it takes to show one.
uint64_t FlightRecorder::start_of_window_until(uint64_t end) const {
  if (earliest_start_ == 0) return end;
  return job_.is_live ? earliest_start_
                      : std::max(earliest_start_, end - std::min(end, window_ns_));
}

void FlightRecorder::check_limits() {
  window_->set_time(now(), clock_->from_boottime(0));
  const uint64_t oldest = dump_ && dump_->end != 0 ? dump_->start : start_of_window_until(now());
  for (const uint32_t pid : window_->drop_before(oldest)) triggers_.forget_process(pid);
  while (!wakeups_.empty() && (wakeups_.front().time < oldest || wakeups_.size() > kMaxWakeups))
    wakeups_.pop_front();
}

bool FlightRecorder::request_by_user() {
  is_requested_ = !job_.is_live;
  return is_requested_;
}

int FlightRecorder::request_by_job() {
  if (job_.is_live) return ENOTSUP;
  // A window that has yet to end serves this request too.
  if (is_requested_ || is_looking_at_job()) return 0;
  is_requested_ = take_one_of_max_dumps();
  return is_requested_ ? 0 : EDQUOT;
}

bool FlightRecorder::take_one_of_max_dumps() {
  const uint32_t max_dumps = job_.settings.flight.max_dumps;
  if (limited_dumps_ == max_dumps) {
    print_message(fmt::format(
        "a dump was left out, as all later ones will be: --max-dumps is {}. The recording goes on, "
        "and SIGUSR2 and its end still write the window.",
        max_dumps));
  }
  return limited_dumps_++ < max_dumps;
}

void FlightRecorder::look_for_stalls(const Rings& rings, uint64_t until) {
  if (!recording_ || job_.settings.flight.on_stall.count() == 0) return;
  std::vector<UnfinishedWork> work = rings.unfinished_work();
  std::erase_if(work, [](const UnfinishedWork& one) { return one.has_process_ended != 0; });
  triggers_.look_for_stalls(until, work);
}

bool FlightRecorder::begin_dump() {
  if (dump_) return false;
  if (job_.is_live) {
    if (earliest_start_ != 0 && now() >= earliest_start_ + window_ns_)
      dump_ = {.cause = DumpCause::kInterval};
  } else if (const std::optional<flight::Trigger> trigger = triggers_.take()) {
    triggers_.note_dump(now());
    if (take_one_of_max_dumps()) dump_ = {.trigger_ns = trigger->ns, .cause = trigger->cause};
  } else if (is_requested_) {
    dump_ = {.cause = DumpCause::kRequest};
  }
  if (dump_) is_requested_ = false;
  return dump_.has_value();
}

uint64_t FlightRecorder::end_window() {
  dump_->end = std::min(now(), ended_at_);
  dump_->start = start_of_window_until(dump_->end);
  dump_->wanted_ns = window_ns_;
  if (job_.is_live) earliest_start_ = dump_->end;
  if (dump_->trigger_ns != 0) triggers_.note_dump(dump_->end);
  return dump_->end;
}

bool FlightRecorder::is_ready_to_write(uint64_t written_until) const {
  return dump_ && dump_->end != 0 && !is_writing_ && written_until >= dump_->end + kLatestWaitNs &&
         now() >= dump_->end + kLatestRecordNs;
}

// Fills in all of the dump but its path.
DumpContents FlightRecorder::take_contents(Dump& dump) {
  perfdata::DumpWindow& window = dump.window = *std::exchange(dump_, std::nullopt);
  if (window_->complete_from() > window.start) {
    window.start = std::min(window_->complete_from(), window.end);
    window.limit_kib = static_cast<uint32_t>(std::min<uint64_t>(max_bytes_ >> 10, UINT32_MAX));
  }
  dump.steps = triggers_.recent_steps(window.start, window.end);

  DumpContents contents = {.description = description_,
                           .snapshot = window_->snapshot(window.start, window.end),
                           .wakeups = {},
                           .facts = facts_,
                           .symbols = {},
                           .owner = files_.owner ? files_.owner->uid : geteuid()};
  for (const perfdata::OutsideWakeup& wakeup : wakeups_) {
    if (wakeup.time >= window.start && wakeup.time <= window.end)
      contents.wakeups.push_back(wakeup);
  }
  for (const UnfinishedWork& work : unfinished_)
    contents.snapshot.unfinished_launches.emplace_back(work.pid, work.correlation);
  contents.facts.add_dump_window(window);
  return contents;
}

// Work that has finished since the window's end has its record by now, so the list is read late.
void FlightRecorder::write_dump(const Rings& rings, perfdata::SideChunks facts,
                                std::optional<symbols::NeededSymbols> symbols) {
  unfinished_.clear();
  for (UnfinishedWork work : rings.unfinished_work()) {
    if (work.launched_at > dump_->end || work.launched_at + work.unfinished_ns < dump_->start)
      continue;
    work.unfinished_ns = std::min(work.unfinished_ns, dump_->end - work.launched_at);
    unfinished_.push_back(work);
  }
  facts.add_unfinished_work(unfinished_);
  write_in_background(facts, std::move(symbols));
}

void FlightRecorder::end_recording(const Rings& rings) {
  ended_at_ = now();
  unfinished_ = rings.unfinished_work();
}

// A dump that fails does not end the recording, since a later one may find room.
void FlightRecorder::write_in_background(const perfdata::SideChunks& facts,
                                         std::optional<symbols::NeededSymbols> symbols) {
  Dump dump;
  dump.path = fmt::format("{}.{}", files_.path, ++dumps_written_);
  DumpContents contents = take_contents(dump);
  contents.facts.append(facts);
  contents.symbols = std::move(symbols);
  writer_.wait();
  is_writing_ = true;
  writer_.start([this, dump, shared = std::make_shared<DumpContents>(std::move(contents))] {
    FileOptions options = files_;
    options.path = dump.path;
    std::optional<FileDestination> files;
    try {
      write_dump_to(files.emplace(options, 0), std::move(*shared));
      if (files->finish(/*has_succeeded=*/true) != dump.path) throw Error("{}", files->failure());
      files.reset();
      if (job_.on_dump) job_.on_dump(dump);
    } catch (const Error& error) {
      print_message(fmt::format("warning: {} was not written: {}", dump.path, error.what()));
      if (files) files->discard();
    }
    if (job_.is_live) {
      unlink(dump.path.c_str());
      unlink(perfdata::side_file_path(dump.path).c_str());
    }
    is_writing_ = false;
  });
}

void FlightRecorder::announce_end() {
  if (job_.is_live || last_files_) return;
  try {
    last_files_.emplace(files_, 0).announce_end();
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

// The facts are complete by now, with the names.
void FlightRecorder::write_waiting_dumps() {
  while (dump_ || (!job_.is_live && begin_dump())) {
    if (is_looking_at_job()) end_window();
    write_in_background({}, std::nullopt);
  }
}

std::string FlightRecorder::finish(bool has_succeeded) {
  write_waiting_dumps();
  dump_ = {.cause = job_.is_live ? DumpCause::kInterval : DumpCause::kEnd};
  end_window();
  if (job_.is_live) write_in_background({}, std::nullopt);
  writer_.wait();
  if (!last_files_) return "";

  Dump dump;
  try {
    write_dump_to(*last_files_, take_contents(dump));
  } catch (const Error& error) {
    note_failure(error.what());
  }
  window_.reset();
  if (!last_files_->has_begun()) {
    discard();
    return "";
  }
  dump.path = last_files_->finish(has_succeeded && failure().empty());
  note_failure(last_files_->failure());
  last_files_.reset();
  if (dump.path == files_.path && job_.on_dump) job_.on_dump(dump);
  return dump.path;
}

void FlightRecorder::discard() {
  if (last_files_) last_files_->discard();
}

}  // namespace weave::record
