// Live totals of counters, for `perf weave stat`.
#pragma once

#include <condition_variable>
#include <list>
#include <thread>

#include "session/source_set.h"
#include "sources/metrics.h"

namespace weave::session {

// Each source has a thread, so that a slow one delays no other. A rate is over the time between
// that source's own readings.
class Meter {
 public:
  // Takes the first readings.
  explicit Meter(std::vector<OpenSource> sources);
  ~Meter();

  // Since the last call. A source that does not answer in time is left for the next.
  std::vector<sources::Total> take_interval();
  // Since the start.
  std::vector<sources::Total> totals();
  // What could not be read.
  Warnings warnings();

 private:
  struct Sum {
    long double amount = 0;  // An increase, or a level times ns.
    uint64_t ns = 0;
  };
  struct Series {
    sources::Total about;
    double scale = 1;
    bool wanted = false, has_gaps = false;
    std::optional<uint64_t> value;
    uint64_t time = 0;
    Sum interval, whole;
  };
  struct Worker {
    OpenSource open;
    std::map<std::pair<uint32_t, uint32_t>, Series> series = {};  // By device and id.
    uint64_t answered = 0;
    std::string error = {};
    std::thread thread = {};
  };

  void run(Worker& worker);
  static void add(Worker& worker, const sources::Reading& reading);
  std::unique_lock<std::mutex> read_all(std::chrono::milliseconds patience);
  std::vector<sources::Total> collect(Sum Series::*which);

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t asked_ = 0;
  bool ending_ = false;
  std::list<Worker> workers_;
};

}  // namespace weave::session
