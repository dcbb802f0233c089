// Buffers an adapter's kernels and copies, and sends them in batches from a thread of its own. It
// also sends the kernel names and the device descriptions to which those records refer.
#pragma once

#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "emit/adapter_api.h"

namespace weave::adapters {

// The stream on which each kind of record is sent.
struct DeviceStreams {
  weave_stream dispatch, copy, name, device, dropped;
};

// ROCm's records go to the amdgpu_pmu tracepoints, and those of all other runtimes to weave's.
inline constexpr DeviceStreams kAmdStreams = {.dispatch = WEAVE_STREAM_AMD_DISPATCH,
                                              .copy = WEAVE_STREAM_AMD_COPY,
                                              .name = WEAVE_STREAM_AMD_NAME,
                                              .device = WEAVE_STREAM_AMD_DEVICE,
                                              .dropped = WEAVE_STREAM_AMD_DROPPED};
inline constexpr DeviceStreams kWeaveStreams = {.dispatch = WEAVE_STREAM_DISPATCH,
                                                .copy = WEAVE_STREAM_COPY,
                                                .name = WEAVE_STREAM_NAME,
                                                .device = WEAVE_STREAM_DEVICE,
                                                .dropped = WEAVE_STREAM_DROPPED};

// A Sender is thread-safe. Its thread starts with the first record, and from then on wakes every
// 50 ms until the process ends, so a Sender is never destroyed. A forked child must not use its
// parent's Sender, whose locks may be held and whose records the parent will send.
class Sender {
 public:
  explicit Sender(DeviceStreams streams) : streams_(streams) {}
  ~Sender() = delete;

  // Returns the kernel_id for a name. It is a hash, so it still means that name after an exec().
  uint64_t kernel_id(std::string_view name);
  // Remembers a device. Its record is sent once a kernel or a copy refers to it.
  void describe(const weave_device_record& device);

  // The caller leaves out short_name and workgroup_size, which this derives from the other fields.
  void add(weave_dispatch_record dispatch);
  void add(const weave_copy_record& copy);
  // Counts records that were lost. `stream` and `cause` are shown to the user.
  void add_dropped(std::string_view stream, std::string_view cause, uint64_t count);

  // Sends the buffered records on the calling thread. Set `last` if the recording may end before
  // the next flush. The names in use are then sent too, even if they were sent less than a second
  // ago.
  void flush(bool last = false);

  // Waits up to a second for the locks, and returns false if they stay held. That happens if a
  // signal handler interrupts a Sender and calls exit(), and a flush would then deadlock.
  bool usable_at_exit();

 private:
  // Decides when a name or a device is sent. A listener may attach at any time, so sending it once
  // is not enough. It is sent if a record has referred to it since it was last sent, and either a
  // second has passed or a new listener has arrived.
  struct Resend {
    bool used = false;
    uint64_t sent_at = 0;
    uint32_t arrivals = 0;  // What weave_arrivals() returned at that time.

    bool is_due(uint64_t now, uint32_t arrivals_now, bool last) const;
    void mark_sent(uint64_t now, uint32_t arrivals_now);
  };
  struct Name {
    std::string text;
    Resend resend;
  };
  struct Device {
    weave_device_record record;
    Resend resend = {};
  };
  struct Batch {
    std::vector<weave_device_record> devices;
    std::vector<weave_name_record> names;
    std::vector<weave_dispatch_record> dispatches;
    std::vector<weave_copy_record> copies;
    std::vector<weave_dropped_record> dropped;

    size_t kernels_and_copies() const { return dispatches.size() + copies.size(); }
  };

  // The caller of these three must hold mutex_.
  bool admit(uint32_t agent_id, std::string_view stream);
  void count_dropped(std::string_view stream, std::string_view cause, uint64_t count);
  void start_thread_once();

  void wait_for_batch();
  Batch take_batch(bool last);
  template <class Record>
  void send(weave_stream stream, const char* stream_name, const std::vector<Record>& records);

  const DeviceStreams streams_;
  // This is held for a whole flush, so that the process cannot exit halfway through a batch.
  std::mutex flush_mutex_;
  // This guards the members below. It is not held while records are sent.
  std::mutex mutex_;
  std::condition_variable batch_full_;
  bool thread_started_ = false;
  Batch buffered_;
  std::unordered_map<uint64_t, Name> names_;  // By kernel_id.
  std::vector<uint64_t> used_names_;          // The ids of the names whose `used` is set.
  std::map<uint32_t, Device> devices_;        // By agent_id.
};

}  // namespace weave::adapters
