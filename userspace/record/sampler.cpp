#include "record/sampler.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "counters/source_set.h"
#include "record/change_filter.h"

namespace weave::record {
namespace {

// Records are collected for this long and then sent together.
constexpr uint64_t kSendIntervalNs = 200'000'000;
// Sources other than GPUs are still read this often during a pause, so that no buffer fills.
constexpr uint64_t kPausedIntervalNs = 100'000'000;
// While a deferred source opens, we look this often whether it has done so.
constexpr uint64_t kOpeningIntervalNs = 10'000'000;
// Unless the user chose its rate, a slow source waits this many times as long as its last read
// took, up to a limit. It so uses no more than about 2 % of a CPU.
constexpr uint64_t kBackOffFactor = 50;
constexpr uint64_t kLongestBackOffNs = 1'000'000'000;

struct PolledSource {
  explicit PolledSource(counters::OpenSource& source) : open(source), filter(source) {}

  counters::OpenSource& open;
  ChangeFilter filter;
  SourceStatistics statistics;
  bool has_selected_counters = false;  // The source has accepted what is wanted of it now.
  bool has_counters = false;           // And that is more than nothing.
  uint64_t due_at = 0;
  std::future<counters::OpenSource> opening;  // This is valid while a deferred source opens.
  size_t known_gpus = 0;                      // How many of the used GPUs it has been matched with.
};

}  // namespace

// One thread, and the sources that it reads.
class Sampler::Poller {
 public:
  explicit Poller(const Sampler& sampler) : sampler_(sampler) {}
  ~Poller();

  // All sources must be added before start().
  void add(counters::OpenSource& source) { sources_.emplace_back(source); }
  void start(const std::vector<uint32_t>& cpus);

  void set_recording(bool recording);
  void finish_opening();
  // It takes no lock, so the thread may miss it. The thread then wakes within kSendIntervalNs.
  void wake() { wake_.notify_one(); }
  void catch_up() { catch_up_asked_at_ = now_ns(); }
  // Fills in `outcome`, and returns true, if the source is one of ours.
  bool describe(const counters::OpenSource& source, SourceOutcome& outcome);

 private:
  std::unique_lock<std::mutex> lock_from_outside();
  void run();
  void poll(PolledSource& source);
  bool has_news_for(const PolledSource& source) const;
  void open_if_due(PolledSource& source, bool wait) const;
  void follow_job(PolledSource& source) const;
  static void release(PolledSource& source);
  void schedule_next_read(PolledSource& source, uint64_t read_start) const;
  void send_pending();

  const Sampler& sampler_;
  std::thread thread_;
  std::atomic<int> waiting_callers_ = 0;
  std::atomic<uint64_t> catch_up_asked_at_ = 0;
  std::condition_variable wake_;

  std::mutex mutex_;  // Guards all that follows. The thread holds it except while it sleeps.
  std::list<PolledSource> sources_;
  std::vector<sources::Reading> readings_;  // Kept between reads so that its memory is reused.
  ChangeFilter::Records pending_;
  bool recording_ = false;
  bool exiting_ = false;
};

void Sampler::Poller::start(const std::vector<uint32_t>& cpus) {
  thread_ = std::thread([this] { run(); });
  pthread_setname_np(thread_.native_handle(), "weave-sampler");
  if (cpus.empty()) return;
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const uint32_t cpu : cpus) CPU_SET(cpu, &set);
  if (pthread_setaffinity_np(thread_.native_handle(), sizeof set, &set) != 0)
    print_message("warning: none of sidecar_cpus is available, so the sources are read on any CPU");
}

Sampler::Poller::~Poller() {
  if (!thread_.joinable()) return;
  {
    const auto lock = lock_from_outside();
    exiting_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

// If a source is always due, the thread never sleeps, and so would never give up the mutex. Callers
// therefore announce themselves, and the thread waits until they have had their turn.
std::unique_lock<std::mutex> Sampler::Poller::lock_from_outside() {
  ++waiting_callers_;
  std::unique_lock lock(mutex_);
  --waiting_callers_;
  return lock;
}

void Sampler::Poller::run() {
  std::unique_lock lock(mutex_);
  for (uint64_t sent_at = now_ns(), caught_up_at = 0; !exiting_;) {
    const uint64_t now = now_ns();
    uint64_t wake_at = now + kSendIntervalNs;
    for (PolledSource& source : sources_) {
      if (source.due_at <= now || has_news_for(source)) poll(source);
      wake_at = std::min(wake_at, source.due_at);
    }
    const bool catches_up = catch_up_asked_at_ > caught_up_at && catch_up_asked_at_ <= now;
    if (catches_up) {
      for (PolledSource& source : sources_) source.filter.catch_up(pending_);
      caught_up_at = now;
    }
    if (catches_up || now - sent_at >= kSendIntervalNs) {
      send_pending();
      sent_at = now;
    }
    if (const uint64_t done_at = now_ns(); wake_at > done_at)
      wake_.wait_for(lock, std::chrono::nanoseconds(wake_at - done_at));
    while (waiting_callers_ > 0) wake_.wait_for(lock, std::chrono::milliseconds(1));
  }
}

// A source that fails leaves a gap, and is tried again when it is next due.
void Sampler::Poller::poll(PolledSource& source) {
  const uint64_t start = now_ns();
  if (source.open.is_gpu) {
    follow_job(source);
    source.due_at = start + (source.opening.valid() ? kOpeningIntervalNs : kSendIntervalNs);
    if (!source.open.source || !recording_) return;
  }
  readings_.clear();
  try {
    if (!source.has_selected_counters) source.has_counters = source.open.select_wanted();
    source.has_selected_counters = true;
    if (source.open.is_gpu && !source.has_counters) return;
    source.open.source->read(readings_);
    if (recording_) source.filter.take(readings_, pending_);
  } catch (const Error& error) {
    source.statistics.last_error = error.what();
    source.filter.fail(start, pending_);
  }
  schedule_next_read(source, start);
}

// Whether the adapters have said something that the source has yet to act on.
bool Sampler::Poller::has_news_for(const PolledSource& source) const {
  if (source.open.open_now) return sampler_.used_gpus_.has_adapter() && !source.opening.valid();
  return source.open.waits_for_use && source.known_gpus != sampler_.used_gpus_.count();
}

// A vendor's library may take seconds to start. That happens on a thread of its own, because this
// one holds a lock that set_recording() needs.
void Sampler::Poller::open_if_due(PolledSource& source, bool wait) const {
  if (!source.open.open_now || !sampler_.used_gpus_.has_adapter()) return;
  if (!source.opening.valid())
    source.opening = std::async(std::launch::async, source.open.open_now);
  if (!wait && source.opening.wait_for(std::chrono::seconds(0)) != std::future_status::ready)
    return;
  source.open = source.opening.get();
  if (source.open.source) sampler_.on_gpu_source_(source.open.source->catalog());
}

void Sampler::Poller::follow_job(PolledSource& source) const {
  open_if_due(source, /*wait=*/false);
  counters::OpenSource& open = source.open;
  if (!open.waits_for_use || source.known_gpus == sampler_.used_gpus_.count()) return;
  const std::set<std::string> identities = sampler_.used_gpus_.identities();
  source.known_gpus = identities.size();
  open.job_devices = counters::devices_with(open.source->catalog(), identities);
  source.has_selected_counters = false;
}

// A GPU's counters serve one profiler at a time.
void Sampler::Poller::release(PolledSource& source) {
  if (!source.open.is_gpu || !source.open.source) return;
  source.has_selected_counters = false;
  try {
    source.open.source->select({});
  } catch (const Error& error) {
    source.statistics.last_error = error.what();
  }
}

// The next read is at the next multiple of the source's interval, so that sources with the same
// rate share their wake-ups. A pause or a slow read puts it off to a later multiple.
void Sampler::Poller::schedule_next_read(PolledSource& source, uint64_t read_start) const {
  const config::SourceSettings& settings = source.open.settings;
  uint64_t least_wait = recording_ ? 0 : kPausedIntervalNs;
  if (source.open.source->catalog().slow && !settings.own_rate) {
    const uint64_t back_off = (now_ns() - read_start) * kBackOffFactor;
    least_wait = std::max(least_wait, std::min(back_off, kLongestBackOffNs));
  }
  const auto interval = static_cast<uint64_t>(settings.interval.count());
  const bool is_delayed = least_wait > interval;
  const uint64_t not_before = read_start + (is_delayed ? least_wait : 0);
  source.due_at = (not_before / interval + 1) * interval;
  if (!recording_) return;
  ++source.statistics.reads;
  if (is_delayed) ++source.statistics.delayed_reads;
}

void Sampler::Poller::send_pending() {
  sampler_.send_(pending_);
  pending_.clear();
}

void Sampler::Poller::set_recording(bool recording) {
  const auto lock = lock_from_outside();
  if (recording_ == recording) return;
  // The read below is recorded either way: it is the first of each series, or the last.
  recording_ = true;
  for (PolledSource& source : sources_) {
    if (recording) source.filter.restart(now_ns(), pending_);
    source.statistics.was_recording = true;
    poll(source);
    if (recording) continue;
    source.filter.stop(pending_);
    release(source);
  }
  recording_ = recording;
  send_pending();
  wake_.notify_one();
}

void Sampler::Poller::finish_opening() {
  const auto lock = lock_from_outside();
  for (PolledSource& source : sources_) open_if_due(source, /*wait=*/true);
}

bool Sampler::Poller::describe(const counters::OpenSource& source, SourceOutcome& outcome) {
  for (PolledSource& polled : sources_) {
    if (&polled.open != &source) continue;
    const auto lock = lock_from_outside();
    polled.statistics.series = polled.filter.series_count();
    outcome = describe_outcome(source, polled.statistics);
    return true;
  }
  return false;
}

Sampler::Sampler(std::vector<counters::OpenSource> sources, const std::vector<uint32_t>& cpus,
                 Send send, OnGpuSource on_gpu_source)
    : sources_(std::move(sources)),
      send_(std::move(send)),
      on_gpu_source_(std::move(on_gpu_source)) {
  const auto new_poller = [&] {
    pollers_.push_back(std::make_unique<Poller>(*this));
    return pollers_.back().get();
  };
  Poller* for_quick_sources = new_poller();
  for (counters::OpenSource& open : sources_) {
    if (open.open_now) new_poller()->add(open);
    if (!open.source) continue;
    (open.source->catalog().slow ? new_poller() : for_quick_sources)->add(open);
    if (open.is_gpu) on_gpu_source_(open.source->catalog());
  }
  for (const auto& poller : pollers_) poller->start(cpus);
}

Sampler::~Sampler() = default;

void Sampler::follow_job(bool has_adapter, const std::set<std::string>& used_gpus) {
  if (!used_gpus_.update(has_adapter, used_gpus)) return;
  for (const auto& poller : pollers_) poller->wake();
}

void Sampler::set_recording(bool recording) {
  for (const auto& poller : pollers_) poller->set_recording(recording);
}

void Sampler::catch_up() {
  for (const auto& poller : pollers_) poller->catch_up();
}

void Sampler::finish() {
  for (const auto& poller : pollers_) {
    poller->finish_opening();
    poller->set_recording(false);
  }
}

std::vector<SourceOutcome> Sampler::outcomes() {
  std::vector<SourceOutcome> outcomes(sources_.size());
  for (size_t i = 0; i < sources_.size(); ++i) {
    const auto describes = [&](const auto& poller) {
      return poller->describe(sources_[i], outcomes[i]);
    };
    if (std::ranges::none_of(pollers_, describes)) outcomes[i] = describe_outcome(sources_[i], {});
  }
  return outcomes;
}

}  // namespace weave::record
