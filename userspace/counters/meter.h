// Keeps live totals of counters, for `perf weave stat`.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "catalog/metrics.h"
#include "counters/source_set.h"

namespace weave::counters {

// Each source is read by a thread of its own, so that a slow source delays no other. For the same
// reason, a rate is taken over the time between that source's own readings.
class Meter {
 public:
  // Returns once the first readings are taken.
  explicit Meter(std::vector<OpenSource> sources);
  ~Meter();

  // Returns the totals since the last call. If a source does not answer in time, what it counted
  // goes into the next interval.
  std::vector<catalog::Total> take_interval();
  // Returns the totals since the start.
  std::vector<catalog::Total> totals();
  // Says what could not be read.
  Warnings warnings();

 private:
  struct Reader;
  enum class Period { kInterval, kWholeRun };

  void run(Reader& reader);
  // Asks every thread for a fresh reading, and waits for them all or for the timeout. It returns
  // with the mutex held.
  std::unique_lock<std::mutex> read_all(std::chrono::milliseconds timeout);
  // Also starts a new interval.
  std::vector<catalog::Total> collect(Period period);

  std::mutex mutex_;
  std::condition_variable changed_;
  uint64_t last_request_ = 0;  // Each call of read_all() is a request, and they are numbered.
  bool ending_ = false;
  std::list<Reader> readers_;
};

}  // namespace weave::counters
