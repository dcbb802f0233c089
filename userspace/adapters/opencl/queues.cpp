#include "adapters/opencl/queues.h"

#include <pthread.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "adapters/opencl/devices.h"

namespace weave::opencl {
namespace {

// A queue's entry stays until its handle is reused: its events may outlive its release.
struct Table {
  std::mutex mutex;
  std::unordered_map<cl_command_queue, std::shared_ptr<Queue>> queues;
  std::map<cl_device_id, Device> devices;
  uint32_t next_queue_id = 0;
};

// Never destroyed: the runtime's threads call in during exit.
Table& table() {
  static auto* const instance = new Table;
  return *instance;
}

std::shared_ptr<Queue> remember(cl_command_queue handle, cl_device_id device, bool hides_profiling,
                                std::vector<cl_queue_properties> asked = {}) {
  device = root_device(device);
  weave_device_record record = describe_device(device);
  auto queue = std::make_shared<Queue>();
  queue->hides_profiling = hides_profiling;
  queue->asked = std::move(asked);

  Table& all = table();
  const std::lock_guard lock(all.mutex);
  if (!all.devices.contains(device)) {
    // Each platform numbers its devices from 0.
    const auto taken = [&](auto& known) { return known.second.record.agent_id == record.agent_id; };
    while (std::any_of(all.devices.begin(), all.devices.end(), taken)) ++record.agent_id;
    all.devices[device].record = record;
  }
  queue->device = &all.devices[device];
  queue->id = all.next_queue_id++;
  return all.queues[handle] = queue;
}

// The same list with profiling on, or nothing if it is on already or the queue is the device's own.
std::vector<cl_queue_properties> with_profiling(std::vector<cl_queue_properties> list) {
  if (list.empty()) list.push_back(0);
  for (size_t i = 0; list[i] != 0; i += 2) {
    if (list[i] != CL_QUEUE_PROPERTIES) continue;
    if ((list[i + 1] & (CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_ON_DEVICE)) != 0) return {};
    list[i + 1] |= CL_QUEUE_PROFILING_ENABLE;
    return list;
  }
  list.insert(list.begin(), {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE});
  return list;
}

}  // namespace

std::shared_ptr<Queue> known_queue(cl_command_queue handle) {
  const std::lock_guard lock(table().mutex);
  const auto found = table().queues.find(handle);
  return found == table().queues.end() ? nullptr : found->second;
}

std::shared_ptr<Queue> find_queue(cl_command_queue handle) {
  if (auto queue = known_queue(handle); queue && queue->references > 0) return queue;
  // Made by an extension function, which layers do not see.
  auto* device = query<cl_device_id>(target.clGetCommandQueueInfo, handle, CL_QUEUE_DEVICE);
  return device == nullptr ? nullptr : remember(handle, device, false);
}

void guard_queues_across_fork() {
  const auto unlock = [] { table().mutex.unlock(); };
  pthread_atfork([] { table().mutex.lock(); }, unlock, unlock);
}

cl_command_queue create_command_queue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties flags, cl_int* error) {
  cl_command_queue handle = nullptr;
  if ((flags & CL_QUEUE_PROFILING_ENABLE) == 0) {
    handle = target.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, error);
  }
  const bool hides_profiling = handle != nullptr;
  if (handle == nullptr) handle = target.clCreateCommandQueue(context, device, flags, error);
  if (handle != nullptr) remember(handle, device, hides_profiling);
  return handle;
}

cl_command_queue create_command_queue_with_properties(cl_context context, cl_device_id device,
                                                      const cl_queue_properties* list,
                                                      cl_int* error) {
  std::vector<cl_queue_properties> asked;
  if (list != nullptr) {
    const cl_queue_properties* end = list;
    while (*end != 0) end += 2;
    asked.assign(list, end + 1);
  }

  const auto create = target.clCreateCommandQueueWithProperties;
  const std::vector<cl_queue_properties> ours = with_profiling(asked);
  cl_command_queue handle = ours.empty() ? nullptr : create(context, device, ours.data(), error);
  const bool hides_profiling = handle != nullptr;
  if (handle == nullptr) handle = create(context, device, list, error);
  if (handle != nullptr) remember(handle, device, hides_profiling, std::move(asked));
  return handle;
}

cl_int get_command_queue_info(cl_command_queue handle, cl_command_queue_info what, size_t size,
                              void* value, size_t* size_out) {
  const auto queue = known_queue(handle);
  const bool hiding = queue && queue->hides_profiling;
  if (hiding && what == CL_QUEUE_PROPERTIES_ARRAY) {
    size_t ours = 0;
    if (const cl_int status = target.clGetCommandQueueInfo(handle, what, 0, nullptr, &ours)) {
      return status;
    }
    const size_t needed = queue->asked.size() * sizeof(cl_queue_properties);
    if (value != nullptr && size < needed) return CL_INVALID_VALUE;
    if (value != nullptr && needed > 0) memcpy(value, queue->asked.data(), needed);
    if (size_out != nullptr) *size_out = needed;
    return CL_SUCCESS;
  }

  const cl_int status = target.clGetCommandQueueInfo(handle, what, size, value, size_out);
  if (hiding && what == CL_QUEUE_PROPERTIES && status == CL_SUCCESS && value != nullptr) {
    *static_cast<cl_command_queue_properties*>(value) &=
        ~cl_command_queue_properties{CL_QUEUE_PROFILING_ENABLE};
  }
  return status;
}

cl_int get_event_profiling_info(cl_event event, cl_profiling_info what, size_t size, void* value,
                                size_t* size_out) {
  const auto queue =
      known_queue(query<cl_command_queue>(target.clGetEventInfo, event, CL_EVENT_COMMAND_QUEUE));
  if (queue && queue->hides_profiling) return CL_PROFILING_INFO_NOT_AVAILABLE;
  return target.clGetEventProfilingInfo(event, what, size, value, size_out);
}

}  // namespace weave::opencl
