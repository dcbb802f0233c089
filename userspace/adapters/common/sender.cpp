#include "adapters/common/sender.h"

#include <algorithm>
#include <chrono>
#include <thread>
#include <utility>

#include "adapters/common/ticker.h"

namespace weave::adapters {
namespace {

constexpr auto kFlushInterval = std::chrono::milliseconds(50);
constexpr uint64_t kResendNs = 1'000'000'000;

// Small beside perf's default ring, so a batch cannot overrun it.
constexpr size_t kBatch = 256;
constexpr size_t kMaxWaiting = size_t{1} << 20;

void append_chunks(uint64_t id, std::string_view text, std::vector<weave_name_record>& out) {
  for (size_t offset = 0; offset < text.size(); offset += WEAVE_NAME_CHUNK) {
    weave_name_record& chunk = out.emplace_back();
    chunk.kernel_id = id;
    chunk.offset = static_cast<uint32_t>(offset);
    chunk.total = static_cast<uint32_t>(text.size());
    std::ranges::transform(text.substr(offset, WEAVE_NAME_CHUNK), chunk.text, harmless);
  }
}

}  // namespace

bool Sender::Resend::take_turn(uint64_t now, uint32_t arrivals_now, bool last) {
  const bool due = last || sent_at == 0 || arrivals != arrivals_now || now - sent_at >= kResendNs;
  if (!used || !due) return false;
  *this = {.used = false, .sent_at = now, .arrivals = arrivals_now};
  return true;
}

uint64_t Sender::kernel_id(std::string_view name) {
  name = name.substr(0, WEAVE_NAME_MAX);
  const std::lock_guard lock(mutex_);
  for (uint64_t id = std::hash<std::string_view>{}(name);; ++id) {
    const auto [entry, is_new] = names_.try_emplace(id);
    if (is_new) entry->second.text = name;
    if (entry->second.text == name) return id;
  }
}

void Sender::describe(const weave_device_record& device) {
  const std::lock_guard lock(mutex_);
  devices_.try_emplace(device.agent_id, Device{device, {}});
}

void Sender::add(weave_dispatch_record dispatch) {
  dispatch.workgroup_size = (dispatch.workgroup_x & 0x3ff) | (dispatch.workgroup_y & 0x3ff) << 10 |
                            dispatch.workgroup_z << 20;
  const std::lock_guard lock(mutex_);
  if (!admit(dispatch.agent_id, "kernels")) return;
  if (const auto name = names_.find(dispatch.kernel_id); name != names_.end()) {
    set_text(dispatch.short_name, name->second.text.c_str());
    if (!std::exchange(name->second.resend.used, true)) used_names_.push_back(name->first);
  }
  waiting_.dispatches.push_back(dispatch);
}

void Sender::add(const weave_copy_record& copy) {
  const std::lock_guard lock(mutex_);
  if (admit(copy.agent_id, "copies")) waiting_.copies.push_back(copy);
}

void Sender::add_dropped(std::string_view stream, std::string_view cause, uint64_t count) {
  const std::lock_guard lock(mutex_);
  start_thread();
  count_dropped(stream, cause, count);
}

void Sender::count_dropped(std::string_view stream, std::string_view cause, uint64_t count) {
  for (weave_dropped_record& known : waiting_.dropped) {
    if (stream == known.stream && cause == known.cause) {
      known.count += count;
      return;
    }
  }
  weave_dropped_record& record = waiting_.dropped.emplace_back();
  record.count = count;
  stream.copy(record.stream, sizeof record.stream - 1);
  cause.copy(record.cause, sizeof record.cause - 1);
}

bool Sender::admit(uint32_t agent_id, std::string_view stream) {
  start_thread();
  const size_t waiting = waiting_.dispatches.size() + waiting_.copies.size();
  if (waiting >= kMaxWaiting) {
    count_dropped(stream, "the adapter's buffer was full", 1);
    return false;
  }
  if (waiting == kBatch) batch_full_.notify_one();
  if (const auto device = devices_.find(agent_id); device != devices_.end()) {
    device->second.resend.used = true;
  }
  return true;
}

void Sender::start_thread() {
  if (thread_started_) return;
  thread_started_ = adapters::start_thread("weave-sender", [this] {
    for (;;) {
      {
        std::unique_lock lock(mutex_);
        batch_full_.wait_for(lock, kFlushInterval, [&] {
          return waiting_.dispatches.size() + waiting_.copies.size() >= kBatch;
        });
      }
      flush();
    }
  });
}

Sender::Batch Sender::take_batch(bool last) {
  const std::lock_guard lock(mutex_);
  Batch batch = std::exchange(waiting_, {});
  const uint64_t now = now_ns();
  const uint32_t arrivals = weave_arrivals();
  for (auto& [id, device] : devices_) {
    if (device.resend.take_turn(now, arrivals, last)) batch.devices.push_back(device.record);
  }
  std::erase_if(used_names_, [&](uint64_t id) {
    Name& name = names_.at(id);
    if (!name.resend.take_turn(now, arrivals, last)) return false;
    append_chunks(id, name.text, batch.names);
    return true;
  });
  return batch;
}

template <class Record>
void Sender::send(weave_stream stream, const char* what, const std::vector<Record>& records) {
  if (records.empty()) return;
  if (weave_emit(stream, records.data(), static_cast<uint32_t>(records.size())) != 0) {
    add_dropped(what, "the transport refused a batch", records.size());
  }
}

bool Sender::usable_at_exit() {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
  while (std::try_lock(flush_mutex_, mutex_) != -1) {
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
