#include "session/sampler.h"

#include <pthread.h>

#include "base/text.h"
#include "emit/adapter_api.h"

namespace weave::session {
namespace {

using std::chrono::nanoseconds;

constexpr uint64_t kSendNs = 200'000'000;
// Sources are still read during a pause, so that their buffers do not fill.
constexpr uint64_t kPausedNs = 100'000'000;
// Unless the user chose its rate, a slow source gets at most one part in this many of the time.
constexpr uint64_t kSlowShare = 50;

void pin(std::thread& thread, const std::vector<uint32_t>& cpus) {
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &set);
  if (!cpus.empty() && pthread_setaffinity_np(thread.native_handle(), sizeof set, &set) != 0)
    tell("warning: none of sidecar_cpus is available, so the sources are read on any CPU");
}

}  // namespace

Sampler::Sampler(std::vector<OpenSource> sources, const std::vector<uint32_t>& cpus, Send send)
    : sources_(std::move(sources)), send_(std::move(send)) {
  groups_.emplace_back();
  for (OpenSource& open : sources_) {
    if (!open.source) continue;
    (open.source->catalogue().slow ? groups_.emplace_back() : groups_.front())
        .members.emplace_back(open);
  }
  for (Group& group : groups_) {
    group.thread = std::thread([this, &group] { run(group); });
    pthread_setname_np(group.thread.native_handle(), "weave-sampler");
    pin(group.thread, cpus);
  }
}

std::unique_lock<std::mutex> Sampler::Group::interrupt() {
  ++callers;
  std::unique_lock lock(mutex);
  --callers;
  return lock;
}

Sampler::~Sampler() {
  for (Group& group : groups_) {
    {
      const auto lock = group.interrupt();
      group.ending = true;
    }
    group.wake.notify_one();
    group.thread.join();
  }
}

// A source that fails leaves a gap, and is tried again when it is next due.
void Sampler::poll(Group& group, Polled& polled) {
  const config::SourceSettings& settings = polled.open.settings;
  const bool adapts = polled.open.source->catalogue().slow && !settings.own_rate;
  const uint64_t start = now_ns();
  const size_t before = group.waiting.size();
  group.readings.clear();
  try {
    if (!polled.selected) polled.open.select_wanted();
    polled.selected = true;
    polled.open.source->read(group.readings);
    if (group.recording) polled.changes.take(group.readings, group.waiting);
  } catch (const Error& error) {
    polled.error = error.what();
    polled.changes.fail(start, group.waiting);
  }
  polled.records += group.waiting.size() - before;

  const auto interval = static_cast<uint64_t>(settings.interval.count());
  uint64_t rest = group.recording ? 0 : kPausedNs;
  if (adapts) rest = std::max(rest, std::min((now_ns() - start) * kSlowShare, 10 * kPausedNs));
  if (group.recording) {
    ++polled.reads;
    if (rest > interval) ++polled.slowed;
  }
  // On a common grid, so that sources of one rate share their wake-ups.
  polled.due = ((start + (rest > interval ? rest : 0)) / interval + 1) * interval;
}

void Sampler::flush(Group& group) {
  send_(group.waiting);
  group.waiting.clear();
}

void Sampler::run(Group& group) {
  std::unique_lock lock(group.mutex);
  for (uint64_t flushed = now_ns(); !group.ending;) {
    const uint64_t now = now_ns();
    uint64_t next = now + kSendNs;
    for (Polled& polled : group.members) {
      if (polled.due <= now) poll(group, polled);
      next = std::min(next, polled.due);
    }
    if (now - flushed >= kSendNs) {
      flush(group);
      flushed = now;
    }
    const uint64_t after = now_ns();
    if (next > after) group.wake.wait_for(lock, nanoseconds(next - after));
    while (group.callers > 0) group.wake.wait_for(lock, std::chrono::milliseconds(1));
  }
}

void Sampler::set_recording(bool recording) {
  for (Group& group : groups_) {
    const auto lock = group.interrupt();
    if (group.recording == recording) continue;
    group.recording = true;
    for (Polled& polled : group.members) {
      if (recording) polled.changes.restart(now_ns(), group.waiting);
      poll(group, polled);
      if (!recording) polled.changes.restart(UINT64_MAX, group.waiting);
    }
    group.recording = recording;
    flush(group);
    group.wake.notify_one();
  }
}

std::vector<Sampler::Outcome> Sampler::outcomes() {
  std::map<const OpenSource*, Outcome> present;
  for (Group& group : groups_) {
    const auto lock = group.interrupt();
    for (const Polled& polled : group.members) {
      const OpenSource& open = polled.open;
      const bool any = polled.changes.series() > 0;
      const uint64_t own_interval = open.source->catalogue().own_interval_ns;
      Words parts;
      if (any && own_interval != 0) {
        parts.push_back(fmt::format("{} counters sampled by the device at {:g} Hz",
                                    polled.changes.series(),
                                    1e9 / static_cast<double>(own_interval)));
      } else if (any) {
        parts.push_back(
            fmt::format("{} counters read {} times at {:g} Hz, {}", polled.changes.series(),
                        polled.reads, 1e9 / static_cast<double>(open.settings.interval.count()),
                        open.source->catalogue().per_process ? "for the job" : "host-wide"));
      } else if (polled.error.empty()) {
        const Words& devices = open.settings.devices;
        parts.push_back(polled.reads == 0 ? "the recording was paused throughout"
                        : devices.empty() ? "no device was found"
                                          : "no device is named " + join(devices, " or "));
      }
      if (2 * polled.slowed > polled.reads) parts.emplace_back("less often, as it is slow to read");
      for (const std::string& note : {polled.error, open.source->caveat(), open.note}) {
        if (!note.empty()) parts.push_back(note);
      }
      present[&open] = {open.name, any, join(parts, "; ")};
    }
  }
  std::vector<Outcome> all;
  all.reserve(sources_.size());
  for (const OpenSource& open : sources_)
    all.push_back(open.source ? present[&open] : Outcome{open.name, false, open.note});
  return all;
}

}  // namespace weave::session
