#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <list>
#include <thread>

#include "session/changes.h"

namespace weave::session {

// Reads each source at its own rate. The quick ones share a thread, as waking up costs about as
// much as reading them; each slow one has its own, and so delays no other.
class Sampler {
 public:
  // Called from any of the threads.
  using Send = std::function<void(std::span<const weave_source_record>)>;

  struct Outcome {
    std::string name;
    bool present;
    std::string text;  // What was recorded, or why nothing was.
  };

  // Starts paused.
  Sampler(std::vector<OpenSource> sources, const std::vector<uint32_t>& cpus, Send send);
  ~Sampler();

  // Reads every source once, to start or to end its series, and sends all that is waiting.
  void set_recording(bool recording);

  std::vector<Outcome> outcomes();

 private:
  struct Polled {
    explicit Polled(OpenSource& source) : open(source), changes(source) {}

    OpenSource& open;
    Changes changes;
    bool selected = false;
    uint64_t due = 0, reads = 0, records = 0, slowed = 0;
    std::string error;
  };
  struct Group {
    std::mutex mutex;
    std::condition_variable wake;
    std::list<Polled> members;
    std::vector<sources::Reading> readings;
    Changes::Records waiting;
    bool recording = false, ending = false;
    std::thread thread;
    std::atomic<int> callers = 0;

    // A source that is always due would else take the lock straight back.
    std::unique_lock<std::mutex> interrupt();
  };

  void run(Group& group);
  static void poll(Group& group, Polled& polled);
  void flush(Group& group);

  std::vector<OpenSource> sources_;
  Send send_;
  std::list<Group> groups_;
};

}  // namespace weave::session
