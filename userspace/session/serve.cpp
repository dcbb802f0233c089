#include "session/serve.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/text.h"
#include "emit/adapter_api.h"
#include "session/provider.h"

namespace weave::session {
namespace {

using namespace std::chrono_literals;

// A busy machine is what gets profiled, and late readings blur the samples.
constexpr int kNiceness = -10;

std::chrono::milliseconds timeout_for(std::chrono::nanoseconds interval) {
  const auto missed = std::chrono::ceil<std::chrono::milliseconds>(5 * interval);
  return std::clamp<std::chrono::milliseconds>(missed, 2s, 60s);
}

// Polls one source while perf has any of its counters open.
class Feed {
 public:
  Feed(sources::Source& source, std::chrono::nanoseconds interval)
      : source_(source),
        interval_(interval),
        provider_(source.catalogue(), timeout_for(interval)),
        timer_(timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
    if (!timer_) throw system_error("timerfd_create");
  }

  void run(const Fd& stop) {
    for (;;) {
      std::array<pollfd, 3> fds = {
          {{stop.get(), POLLIN, 0}, {provider_.fd(), POLLIN, 0}, {timer_.get(), POLLIN, 0}}};
      if (poll(fds.data(), fds.size(), -1) < 0 && errno != EINTR) throw system_error("poll");
      if (fds[0].revents != 0) return;
      if (fds[1].revents != 0) follow_wanted();
      uint64_t ticks = 0;
      if (read(timer_.get(), &ticks, sizeof ticks) > 0 || fds[1].revents != 0) take_readings();
    }
  }

 private:
  void follow_wanted() {
    wanted_ = provider_.wanted();
    selected_ = false;
    const auto interval = wanted_.empty() ? 0ns : interval_;
    const timespec period = {interval / 1s, (interval % 1s).count()};
    const itimerspec timer = {period, period};
    timerfd_settime(timer_.get(), 0, &timer, nullptr);
  }

  // A source that fails leaves a gap, and is tried again on every tick.
  void take_readings() {
    readings_.clear();
    try {
      if (!selected_) source_.select(wanted_);
      selected_ = true;
      source_.read(readings_);
      last_error_.clear();
    } catch (const Error& error) {
      if (last_error_ != error.what()) tell(source_.catalogue().pmu + ": " + error.what());
      last_error_ = error.what();
      for (const auto& selection : wanted_) readings_.push_back({selection, now_ns(), {}});
    }
    provider_.push(readings_);
  }

  sources::Source& source_;
  std::chrono::nanoseconds interval_;
  Provider provider_;
  Fd timer_;
  std::vector<sources::Selection> wanted_;
  bool selected_ = false;
  std::vector<sources::Reading> readings_;
  std::string last_error_;
};

}  // namespace

void serve(const std::vector<std::unique_ptr<sources::Source>>& sources,
           std::chrono::nanoseconds interval, const Signals& stop, const Words& notes) {
  setpriority(PRIO_PROCESS, 0, kNiceness);

  std::vector<Feed> feeds;
  feeds.reserve(sources.size());
  for (const auto& source : sources) feeds.emplace_back(*source, interval);
  for (const auto& source : sources) {
    const sources::Catalogue& catalogue = source->catalogue();
    tell(fmt::format("serving {}: {}, {} events, read every {:g} ms", catalogue.pmu,
                     catalogue.description, catalogue.counters.size(), interval / 1.0ms));
    if (const std::string caveat = source->caveat(); !caveat.empty())
      tell(catalogue.pmu + ": " + caveat);
  }
  for (const std::string& note : notes) tell(note);

  // Nobody reads the signal, so it stays pending and every thread sees it.
  std::vector<std::future<void>> threads;
  threads.reserve(feeds.size());
  for (Feed& feed : feeds) {
    threads.push_back(std::async(std::launch::async, [&] {
      try {
        feed.run(stop.fd);
      } catch (...) {
        kill(getpid(), SIGTERM);
        throw;
      }
    }));
  }
  for (auto& thread : threads) thread.get();
}

}  // namespace weave::session
