// Sends an adapter's kernels and copies, and the kernel names and device descriptions to which they
// refer. If sending costs a system call, they go in batches, from a thread of its own. Otherwise
// each goes at once, so that it survives whatever then happens to the process.
#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "adapters/common/resend.h"
#include "adapters/common/unfinished_launches.h"
#include "emit/adapter_api.h"

namespace weave::adapters {

// The stream on which each kind of record is sent.
struct DeviceStreams {
  weave_stream dispatch, copy, name, device, dropped;
  uint32_t id_flag;  // On the streams that all runtimes share, this tells whose ids a record has.
};

// ROCm's records go to the amdgpu_pmu tracepoints, and those of all other runtimes to weave's.
inline constexpr DeviceStreams kAmdStreams = {.dispatch = WEAVE_STREAM_AMD_DISPATCH,
                                              .copy = WEAVE_STREAM_AMD_COPY,
                                              .name = WEAVE_STREAM_AMD_NAME,
                                              .device = WEAVE_STREAM_AMD_DEVICE,
                                              .dropped = WEAVE_STREAM_AMD_DROPPED,
                                              .id_flag = WEAVE_IDS_OF_AMD};
inline constexpr DeviceStreams kWeaveStreams = {.dispatch = WEAVE_STREAM_DISPATCH,
                                                .copy = WEAVE_STREAM_COPY,
                                                .name = WEAVE_STREAM_NAME,
                                                .device = WEAVE_STREAM_DEVICE,
                                                .dropped = WEAVE_STREAM_DROPPED,
                                                .id_flag = 0};

// A Sender is thread-safe. Its thread starts with the first batch, and from then on wakes every
// 50 ms until the process ends, so a Sender is never destroyed. A forked child must not use its
// parent's Sender, whose locks may be held and whose records the parent will send.
class Sender {
 public:
  explicit Sender(DeviceStreams streams) : streams_(streams) {}
  ~Sender() = delete;

  // Returns the kernel_id for a name. It is a hash, so it still means that name after an exec().
  // If records go at once, so does a new name, since its kernel may never end.
  uint64_t kernel_id(std::string_view name);
  // The same, but it takes no lock if this thread has lately asked about the same string.
  uint64_t kernel_id_of_symbol(const char* symbol);
  // Remembers a device. Its record is sent once a kernel or a copy refers to it.
  void describe(const weave_device_record& device);
  // Tells the recorder that the program uses this device, so that it reads the device's counters.
  // The first kernel or copy does so too, but its record may come much later.
  void note_use(uint32_t agent_id);
  // If records go at once, this sends the device's record as soon as it is known, since the
  // device's first kernel may never end. Only the first call for a device takes a lock.
  void define_device(uint32_t agent_id);

  // The caller leaves out short_name and workgroup_size, which this derives from the other fields.
  void add(weave_dispatch_record dispatch);
  void add(weave_copy_record copy);
  // These two are sent at once, on the calling thread. The caller leaves out WEAVE_IDS_OF_AMD.
  void add(weave_sync_record sync);
  void add(weave_allocation_record allocation);
  // Returns the flags for a kernel or a copy that is this node of this graph, and defines the node.
  uint32_t graph_flags(uint64_t graph_id, uint64_t node_id);
  // Counts records that were lost. `stream` and `cause` are shown to the user.
  void add_dropped(std::string_view stream, std::string_view cause, uint64_t count);

  // Sends the buffered records on the calling thread. Set `last` if the recording may end before
  // the next flush. The names in use are then sent too, even if they were sent less than a second
  // ago.
  void flush(bool last = false);

  // The number of launches whose records have not come yet. If the process ends while that is not
  // 0, the recorder counts them as lost. The adapter keeps it up to date.
  std::atomic<int64_t>& unfinished();
  // The table of the kernels among them, which the adapter keeps up to date too.
  const UnfinishedLaunches& unfinished_launches();

  // Returns false if a flush would deadlock, because a signal handler has interrupted this thread
  // inside a Sender and has called exit().
  static bool usable_at_exit();

 private:
  struct Name {
    std::string text;
    Resend resend;
    bool used = false;  // Whether a record has referred to it since it was last sent.
  };
  struct Device {
    weave_device_record record;
    Resend resend = {};
    bool used = false;
    bool announced = false;
  };
  struct GraphNode {
    uint32_t ref;
    Resend resend = {};
  };
  struct Batch {
    std::vector<weave_graph_node_record> graph_nodes;
    std::vector<weave_device_record> devices;
    std::vector<weave_name_record> names;
    std::vector<weave_dispatch_record> dispatches;
    std::vector<weave_copy_record> copies;
    std::vector<weave_dropped_record> dropped;

    size_t kernels_and_copies() const { return dispatches.size() + copies.size(); }
  };

  void find_shared_memory();

  // The caller of these must hold mutex_.
  std::pair<const uint64_t, Name>& find_or_add_name(std::string_view text);
  void send_if_awaited(Device& device);
  static void announce_once(Device& device);
  void take_due_definitions(bool last, Batch& batch);
  void send_due_definitions();
  bool admit(uint32_t agent_id, std::string_view stream);
  void count_dropped(std::string_view stream, std::string_view cause, uint64_t count);
  void start_thread_once();

  void wait_for_batch();
  Batch take_batch(bool last);
  template <class Record>
  void send(weave_stream stream, const char* stream_name, const std::vector<Record>& records);

  const DeviceStreams streams_;
  const bool sends_at_once_ = weave_emit_is_cheap();
  std::once_flag finds_shared_memory_;
  std::atomic<bool> has_shared_memory_{false};
  std::atomic<int64_t> private_work_counter_{0};
  std::atomic<int64_t>* unfinished_ = &private_work_counter_;
  UnfinishedLaunches unfinished_launches_;
  std::atomic<uint64_t> defined_devices_{0};  // A bit for each small agent_id in awaited_devices_.
  // This is held for a whole flush, so that the process cannot exit halfway through a batch.
  std::mutex flush_mutex_;
  // This guards the members below. It is not held while a batch is sent.
  std::mutex mutex_;
  std::condition_variable batch_full_;
  bool thread_started_ = false;
  Batch buffered_;
  std::unordered_map<uint64_t, Name> names_;  // By kernel_id.
  std::vector<uint64_t> used_names_;          // The ids of the names whose `used` is set.
  std::map<uint32_t, Device> devices_;        // By agent_id.
  std::set<uint32_t> awaited_devices_;        // Those that define_device() was called for.
  std::map<std::pair<uint64_t, uint64_t>, GraphNode> graph_nodes_;  // By graph and node.
  uint32_t graph_node_refs_ = 0;
};

}  // namespace weave::adapters
