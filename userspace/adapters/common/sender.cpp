#include "adapters/common/sender.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "adapters/common/threads.h"

namespace weave::adapters {
namespace {

constexpr auto kFlushInterval = std::chrono::milliseconds(50);
constexpr uint64_t kResendNs = 1'000'000'000;

// The thread wakes early once this many records are buffered. That is small beside perf's default
// ring buffer, so one batch cannot overrun it.
constexpr size_t kBatchRecords = 256;
// Records beyond this many are dropped, so that a stalled transport cannot use up the job's memory.
constexpr size_t kMaxBufferedRecords = size_t{1} << 20;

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

bool Sender::Resend::is_due(uint64_t now, uint32_t arrivals_now, bool last) const {
  return used && (last || sent_at == 0 || arrivals != arrivals_now || now - sent_at >= kResendNs);
}

void Sender::Resend::mark_sent(uint64_t now, uint32_t arrivals_now) {
  *this = {.used = false, .sent_at = now, .arrivals = arrivals_now};
}

uint64_t Sender::kernel_id(std::string_view name) {
  name = name.substr(0, WEAVE_NAME_MAX);
  const std::lock_guard lock(mutex_);
  // If another name has the same hash, this one takes the next free id.
  for (uint64_t id = std::hash<std::string_view>{}(name);; ++id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (is_new) entry->second.text = name;
    if (entry->second.text == name) return id;
  }
}

void Sender::describe(const weave_device_record& device) {
  const std::lock_guard lock(mutex_);
  devices_.try_emplace(device.agent_id, Device{.record = device});
}

void Sender::add(weave_dispatch_record dispatch) {
  dispatch.workgroup_size = packed_workgroup_size(dispatch);
  const std::lock_guard lock(mutex_);
  if (!admit(dispatch.agent_id, "kernels")) return;
  if (const auto name = names_.find(dispatch.kernel_id); name != names_.end()) {
    set_text(dispatch.short_name, name->second.text.c_str());
    if (!std::exchange(name->second.resend.used, true)) used_names_.push_back(name->first);
  }
  buffered_.dispatches.push_back(dispatch);
}

void Sender::add(const weave_copy_record& copy) {
  const std::lock_guard lock(mutex_);
  if (admit(copy.agent_id, "copies")) buffered_.copies.push_back(copy);
}

void Sender::add_dropped(std::string_view stream, std::string_view cause, uint64_t count) {
  const std::lock_guard lock(mutex_);
  start_thread_once();
  count_dropped(stream, cause, count);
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
  start_thread_once();
  const size_t count = buffered_.kernels_and_copies();
  if (count >= kMaxBufferedRecords) {
    count_dropped(stream, "the adapter's buffer was full", 1);
    return false;
  }
  if (count == kBatchRecords) batch_full_.notify_one();
  if (const auto device = devices_.find(agent_id); device != devices_.end()) {
    device->second.resend.used = true;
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

Sender::Batch Sender::take_batch(bool last) {
  const std::lock_guard lock(mutex_);
  Batch batch = std::exchange(buffered_, {});
  const uint64_t now = now_ns();
  const uint32_t arrivals = weave_arrivals();
  for (auto& [id, device] : devices_) {
    if (!device.resend.is_due(now, arrivals, last)) continue;
    device.resend.mark_sent(now, arrivals);
    batch.devices.push_back(device.record);
  }
  std::erase_if(used_names_, [&](uint64_t id) {
    Name& name = names_.at(id);
    if (!name.resend.is_due(now, arrivals, last)) return false;
    name.resend.mark_sent(now, arrivals);
    append_chunks(id, name.text, batch.names);
    return true;
  });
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

bool Sender::usable_at_exit() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  constexpr int kLockedBoth = -1;
  while (std::try_lock(flush_mutex_, mutex_) != kLockedBoth) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  mutex_.unlock();
  flush_mutex_.unlock();
  return true;
}

void Sender::flush(bool last) {
  const std::lock_guard lock(flush_mutex_);
  const Batch batch = take_batch(last);
  // Devices and names go first, so that a reader knows them when it meets the records that use
  // them.
  send(streams_.device, "devices", batch.devices);
  send(streams_.name, "kernel names", batch.names);
  send(streams_.dispatch, "kernels", batch.dispatches);
  send(streams_.copy, "copies", batch.copies);
  for (const weave_dropped_record& dropped : batch.dropped) {
    if (weave_emit(streams_.dropped, &dropped, 1) != 0) {
      add_dropped(dropped.stream, dropped.cause, dropped.count);
    }
  }
}

}  // namespace weave::adapters
