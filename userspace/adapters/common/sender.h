// Sends an adapter's device records from a thread of its own, with the names that they refer to.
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

struct DeviceStreams {
  weave_stream dispatch, copy, name, device, dropped;
};

inline constexpr DeviceStreams kAmdStreams = {WEAVE_STREAM_AMD_DISPATCH, WEAVE_STREAM_AMD_COPY,
                                              WEAVE_STREAM_AMD_NAME, WEAVE_STREAM_AMD_DEVICE,
                                              WEAVE_STREAM_AMD_DROPPED};
inline constexpr DeviceStreams kWeaveStreams = {WEAVE_STREAM_DISPATCH, WEAVE_STREAM_COPY,
                                                WEAVE_STREAM_NAME, WEAVE_STREAM_DEVICE,
                                                WEAVE_STREAM_DROPPED};

// Thread-safe. Its thread never ends, so a Sender is never destroyed; after fork(), the child
// abandons it, with its locks and its parent's records, and makes a new one.
class Sender {
 public:
  explicit Sender(DeviceStreams streams) : streams_(streams) {}
  ~Sender() = delete;

  // The kernel_id for this name: a hash, so it keeps its meaning across exec().
  uint64_t kernel_id(std::string_view name);
  void describe(const weave_device_record& device);

  // Fills in short_name and the packed workgroup_size.
  void add(weave_dispatch_record dispatch);
  void add(const weave_copy_record& copy);
  void add_dropped(std::string_view stream, std::string_view cause, uint64_t count);

  // Sends what is waiting, on the calling thread. The last flush holds back no name.
  void flush(bool last = false);

  // False if exit() was called by a signal handler that interrupted this thread in a Sender.
  bool usable_at_exit();

 private:
  // A listener may attach at any time, so what is in use is described again, once a second.
  struct Resend {
    bool used = false;
    uint64_t sent_at = 0;
    uint32_t arrivals = 0;

    bool take_turn(uint64_t now, uint32_t arrivals_now, bool last);
  };
  struct Name {
    std::string text;
    Resend resend;
  };
  struct Device {
    weave_device_record record;
    Resend resend;
  };
  struct Batch {
    std::vector<weave_device_record> devices;
    std::vector<weave_name_record> names;
    std::vector<weave_dispatch_record> dispatches;
    std::vector<weave_copy_record> copies;
    std::vector<weave_dropped_record> dropped;
  };

  bool admit(uint32_t agent_id, std::string_view stream);
  void count_dropped(std::string_view stream, std::string_view cause, uint64_t count);
  void start_thread();
  Batch take_batch(bool last);
  template <class Record>
  void send(weave_stream stream, const char* what, const std::vector<Record>& records);

  const DeviceStreams streams_;
  std::mutex flush_mutex_;  // Keeps an exit from overtaking a batch under way.
  std::mutex mutex_;
  std::condition_variable batch_full_;
  bool thread_started_ = false;
  Batch waiting_;
  std::unordered_map<uint64_t, Name> names_;
  std::vector<uint64_t> used_names_;
  std::map<uint32_t, Device> devices_;
};

}  // namespace weave::adapters
