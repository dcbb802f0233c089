// Device times need profiling on every queue. The layer turns it on, and hides that it did.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "adapters/common/device_clock.h"
#include "adapters/opencl/target.h"
#include "emit/adapter_api.h"

namespace weave::opencl {

struct Device {
  weave_device_record record;
  std::mutex clock_mutex;
  adapters::DeviceClock clock;
};

struct Queue {
  uint32_t id = 0;
  Device* device = nullptr;
  bool hides_profiling = false;
  std::vector<cl_queue_properties> asked;  // The program's own list, with its closing 0.
  std::atomic<uint32_t> in_flight{0};
  std::atomic<int> references{1};  // The program's, not the runtime's.
};

// Null unless the layer has seen this queue.
std::shared_ptr<Queue> known_queue(cl_command_queue handle);
// Null only for an invalid queue.
std::shared_ptr<Queue> find_queue(cl_command_queue handle);

// Keeps the table of queues usable in a forked child. Call once.
void guard_queues_across_fork();

// These stand in for the OpenCL calls of the same names.
cl_command_queue create_command_queue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties flags, cl_int* error);
cl_command_queue create_command_queue_with_properties(cl_context context, cl_device_id device,
                                                      const cl_queue_properties* list,
                                                      cl_int* error);
cl_int get_command_queue_info(cl_command_queue handle, cl_command_queue_info what, size_t size,
                              void* value, size_t* size_out);
cl_int get_event_profiling_info(cl_event event, cl_profiling_info what, size_t size, void* value,
                                size_t* size_out);

}  // namespace weave::opencl
