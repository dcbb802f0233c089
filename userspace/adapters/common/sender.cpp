#include "adapters/common/sender.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <utility>

#include "adapters/common/check_in.h"
#include "adapters/common/threads.h"

namespace weave::adapters {
namespace {

constexpr auto kFlushInterval = std::chrono::milliseconds(50);

// The thread wakes early once this many records are buffered. That is small beside perf's default
// ring buffer, so one batch cannot overrun it.
constexpr size_t kBatchRecords = 256;
// Records beyond this many are dropped, so that a stalled transport cannot use up the job's memory.
constexpr size_t kMaxBufferedRecords = size_t{1} << 20;

// A program that keeps making new graphs must not grow our table of their nodes without limit.
constexpr size_t kMaxGraphNodes = size_t{1} << 18;

// The module of the first release refuses a kernel, a copy or a device that has any flag. It also
// lacks these streams, so a listener on one of them shows that flags are understood.
uint32_t if_understood(uint32_t flags) {
  constexpr uint32_t kLaterStreams = stream_bit(WEAVE_STREAM_SYNC) |
                                     stream_bit(WEAVE_STREAM_ALLOCATION) |
                                     stream_bit(WEAVE_STREAM_GRAPH_NODE);
  return flags != 0 && (weave_listening() & kLaterStreams) != 0 ? flags : 0;
}

// How many locks of Senders this thread holds or is about to take.
thread_local unsigned locks_held = 0;

class Lock {
 public:
  explicit Lock(std::mutex& mutex) : mutex_(mutex) {
    ++locks_held;
    mutex_.lock();
  }
  ~Lock() {
    mutex_.unlock();
    --locks_held;
  }
  Lock(const Lock&) = delete;
  Lock& operator=(const Lock&) = delete;

 private:
  std::mutex& mutex_;
};

// AMD's interface packs the three dimensions into one field, with 10 bits each for x and y.
uint32_t packed_workgroup_size(const weave_dispatch_record& dispatch) {
  constexpr uint32_t kBits = 10;
  constexpr uint32_t kMask = (1U << kBits) - 1;
  return (dispatch.workgroup_x & kMask) | (dispatch.workgroup_y & kMask) << kBits |
         dispatch.workgroup_z << 2 * kBits;
}

void append_chunks(uint64_t id, std::string_view text, std::vector<weave_name_record>& out) {
  for (size_t offset = 0; offset < text.size(); offset += WEAVE_NAME_CHUNK) {
    weave_name_record& chunk = out.emplace_back();
    chunk.kernel_id = id;
    chunk.offset = static_cast<uint32_t>(offset);
    chunk.total = static_cast<uint32_t>(text.size());
    std::ranges::transform(text.substr(offset, WEAVE_NAME_CHUNK), chunk.text,
                           mask_control_character);
  }
}

}  // namespace

std::pair<const uint64_t, Sender::Name>& Sender::find_or_add_name(std::string_view text) {
  text = text.substr(0, WEAVE_NAME_MAX);
  // If another name has the same hash, this one takes the next free id.
  for (uint64_t id = std::hash<std::string_view>{}(text);; ++id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (is_new) entry->second.text = text;
    if (is_new && sends_at_once_) {
      entry->second.used = true;
      used_names_.push_back(id);
      send_due_definitions();
    }
    if (entry->second.text == text) return *entry;
  }
}

uint64_t Sender::kernel_id(std::string_view name) {
  const Lock lock(mutex_);
  return find_or_add_name(name).first;
}

// The text is compared too, because another name may have the address once a module is unloaded.
uint64_t Sender::kernel_id_of_symbol(const char* symbol) {
  struct Remembered {
    const Sender* sender;
    const char* text;  // Our own copy, which is never changed or freed.
    uint64_t id;
  };
  // A prime number of entries spreads out aligned addresses.
  thread_local std::array<Remembered, 509> recent{};
  Remembered& entry = recent[reinterpret_cast<uintptr_t>(symbol) % recent.size()];
  if (entry.sender != this || strcmp(entry.text, symbol) != 0) {
    const Lock lock(mutex_);
    const auto& [id, name] = find_or_add_name(symbol);
    entry = {.sender = this, .text = name.text.c_str(), .id = id};
  }
  return entry.id;
}

void Sender::describe(const weave_device_record& device) {
  const Lock lock(mutex_);
  const auto [entry, is_new] = devices_.try_emplace(device.agent_id, Device{.record = device});
  if (is_new) send_if_awaited(entry->second);
}

void Sender::define_device(uint32_t agent_id) {
  const uint64_t bit = agent_id < 64 ? uint64_t{1} << agent_id : 0;
  if (!sends_at_once_ || (defined_devices_.load(std::memory_order_relaxed) & bit) != 0) return;
  const Lock lock(mutex_);
  defined_devices_ |= bit;
  if (!awaited_devices_.insert(agent_id).second) return;
  if (const auto device = devices_.find(agent_id); device != devices_.end())
    send_if_awaited(device->second);
}

void Sender::send_if_awaited(Device& device) {
  if (!awaited_devices_.contains(device.record.agent_id)) return;
  device.used = true;
  send_due_definitions();
}

void Sender::note_use(uint32_t agent_id) {
  const Lock lock(mutex_);
  if (const auto device = devices_.find(agent_id); device != devices_.end())
    announce_once(device->second);
}

void Sender::announce_once(Device& device) {
  if (!std::exchange(device.announced, true)) report_gpu_use(device.record.identity);
}

void Sender::add(weave_dispatch_record dispatch) {
  dispatch.workgroup_size = packed_workgroup_size(dispatch);
  dispatch.flags = if_understood(dispatch.flags);
  const Lock lock(mutex_);
  if (!admit(dispatch.agent_id, "kernels")) return;
  if (const auto name = names_.find(dispatch.kernel_id); name != names_.end()) {
    set_text(dispatch.short_name, name->second.text.c_str());
    // A name that is not due is listed only for the last batch, which a late listener may need.
    const bool is_wanted =
        !sends_at_once_ || name->second.resend.is_due(now_ns(), weave_arrivals());
    if (is_wanted && !std::exchange(name->second.used, true)) used_names_.push_back(name->first);
  }
  if (!sends_at_once_) return buffered_.dispatches.push_back(dispatch);
  send_due_definitions();
  weave_emit(streams_.dispatch, &dispatch, 1);
}

void Sender::add(weave_copy_record copy) {
  copy.flags = if_understood(copy.flags);
  const Lock lock(mutex_);
  if (!admit(copy.agent_id, "copies")) return;
  if (!sends_at_once_) return buffered_.copies.push_back(copy);
  send_due_definitions();
  weave_emit(streams_.copy, &copy, 1);
}

void Sender::add(weave_sync_record sync) {
  sync.flags |= streams_.id_flag;
  weave_emit(WEAVE_STREAM_SYNC, &sync, 1);
}

void Sender::add(weave_allocation_record allocation) {
  allocation.flags |= streams_.id_flag;
  weave_emit(WEAVE_STREAM_ALLOCATION, &allocation, 1);
}

uint32_t Sender::graph_flags(uint64_t graph_id, uint64_t node_id) {
  constexpr uint32_t kLargestRef = UINT32_MAX >> WEAVE_WORK_NODE_SHIFT;
  if (!listening(WEAVE_STREAM_GRAPH_NODE)) return WEAVE_WORK_GRAPH;
  const Lock lock(mutex_);
  if (graph_nodes_.size() >= kMaxGraphNodes) graph_nodes_.clear();
  auto found = graph_nodes_.find({graph_id, node_id});
  if (found == graph_nodes_.end()) {
    if (graph_node_refs_ == kLargestRef) return WEAVE_WORK_GRAPH;
    found = graph_nodes_.insert({{graph_id, node_id}, {.ref = ++graph_node_refs_}}).first;
  }
  GraphNode& node = found->second;
  const uint64_t now = now_ns();
  // A ring has one listener from the start, and graphs have too many nodes to repeat for nothing.
  const bool is_due =
      sends_at_once_ ? !node.resend.was_sent() : node.resend.is_due(now, weave_arrivals());
  if (is_due) {
    node.resend.mark_sent(now, weave_arrivals());
    const weave_graph_node_record definition = {
        .graph_id = graph_id, .node_id = node_id, .node_ref = node.ref, .flags = streams_.id_flag};
    if (sends_at_once_) {
      weave_emit(WEAVE_STREAM_GRAPH_NODE, &definition, 1);
    } else {
      buffered_.graph_nodes.push_back(definition);
    }
  }
  return WEAVE_WORK_GRAPH | node.ref << WEAVE_WORK_NODE_SHIFT;
}

void Sender::add_dropped(std::string_view stream, std::string_view cause, uint64_t count) {
  const Lock lock(mutex_);
  count_dropped(stream, cause, count);
  if (!sends_at_once_) return start_thread_once();
  weave_emit(streams_.dropped, buffered_.dropped.data(), 1);
  buffered_.dropped.clear();
}

// It is asked for only when it is needed, so that a process that launches nothing never makes a
// ring.
void Sender::find_shared_memory() {
  if (has_shared_memory_.load(std::memory_order_acquire)) return;
  std::call_once(finds_shared_memory_, [this] {
    if (std::atomic<int64_t>* shared = weave_new_work_counter()) unfinished_ = shared;
    unfinished_launches_ = UnfinishedLaunches(weave_launch_table());
    has_shared_memory_ = true;
  });
}

std::atomic<int64_t>& Sender::unfinished() {
  find_shared_memory();
  return *unfinished_;
}

const UnfinishedLaunches& Sender::unfinished_launches() {
  find_shared_memory();
  return unfinished_launches_;
}

void Sender::count_dropped(std::string_view stream, std::string_view cause, uint64_t count) {
  for (weave_dropped_record& known : buffered_.dropped) {
    if (stream == known.stream && cause == known.cause) {
      known.count += count;
      return;
    }
  }
  weave_dropped_record& record = buffered_.dropped.emplace_back();
  record.count = count;
  stream.copy(record.stream, sizeof record.stream - 1);
  cause.copy(record.cause, sizeof record.cause - 1);
}

// Prepares for one more kernel or copy. If there is no room, it counts the loss and returns false.
bool Sender::admit(uint32_t agent_id, std::string_view stream) {
  if (!sends_at_once_) start_thread_once();
  const size_t count = buffered_.kernels_and_copies();
  if (count >= kMaxBufferedRecords) {
    count_dropped(stream, "the adapter's buffer was full", 1);
    return false;
  }
  if (count == kBatchRecords) batch_full_.notify_one();
  if (const auto device = devices_.find(agent_id); device != devices_.end()) {
    device->second.used = true;
    announce_once(device->second);
  }
  return true;
}

void Sender::start_thread_once() {
  if (thread_started_) return;
  thread_started_ = start_thread("weave-sender", [this] {
    for (;;) {
      wait_for_batch();
      flush();
    }
  });
}

void Sender::wait_for_batch() {
  std::unique_lock lock(mutex_);
  batch_full_.wait_for(lock, kFlushInterval,
                       [&] { return buffered_.kernels_and_copies() >= kBatchRecords; });
}

void Sender::take_due_definitions(bool last, Batch& batch) {
  const uint64_t now = now_ns();
  const uint32_t arrivals = weave_arrivals();
  const auto take_if_due = [&](auto& definition) {
    if (!definition.used || !(last || definition.resend.is_due(now, arrivals))) return false;
    definition.used = false;
    definition.resend.mark_sent(now, arrivals);
    return true;
  };
  for (auto& [id, device] : devices_) {
    if (!take_if_due(device)) continue;
    batch.devices.push_back(device.record);
    batch.devices.back().flags = if_understood(device.record.flags);
  }
  std::erase_if(used_names_, [&](uint64_t id) {
    Name& name = names_.at(id);
    if (!take_if_due(name)) return false;
    append_chunks(id, name.text, batch.names);
    return true;
  });
}

void Sender::send_due_definitions() {
  Batch due;
  take_due_definitions(false, due);
  for (const weave_device_record& device : due.devices) weave_emit(streams_.device, &device, 1);
  for (const weave_name_record& chunk : due.names) weave_emit(streams_.name, &chunk, 1);
}

Sender::Batch Sender::take_batch(bool last) {
  const Lock lock(mutex_);
  Batch batch = std::exchange(buffered_, {});
  take_due_definitions(last, batch);
  return batch;
}

template <class Record>
void Sender::send(weave_stream stream, const char* stream_name,
                  const std::vector<Record>& records) {
  if (records.empty()) return;
  if (weave_emit(stream, records.data(), static_cast<uint32_t>(records.size())) != 0) {
    add_dropped(stream_name, "the transport refused a batch", records.size());
  }
}

bool Sender::usable_at_exit() { return locks_held == 0; }

void Sender::flush(bool last) {
  const Lock lock(flush_mutex_);
  const Batch batch = take_batch(last);
  // Devices and names go first, so that a reader knows them when it meets the records that use
  // them.
  send(streams_.device, "devices", batch.devices);
  send(streams_.name, "kernel names", batch.names);
  send(WEAVE_STREAM_GRAPH_NODE, "graph nodes", batch.graph_nodes);
  send(streams_.dispatch, "kernels", batch.dispatches);
  send(streams_.copy, "copies", batch.copies);
  for (const weave_dropped_record& dropped : batch.dropped) {
    if (weave_emit(streams_.dropped, &dropped, 1) != 0) {
      add_dropped(dropped.stream, dropped.cause, dropped.count);
    }
  }
}

}  // namespace weave::adapters
