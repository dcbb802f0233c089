#include "adapters/opencl/commands.h"

#include <pthread.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <string>
#include <thread>
#include <utility>

#include "adapters/common/sender.h"
#include "adapters/opencl/queues.h"

namespace weave::opencl {
namespace {

using namespace std::chrono_literals;

// How long we wait for the callbacks of unfinished commands. At exit they get longer, as it is
// their last chance before the runtime shuts down.
constexpr auto kCallbackWait = 20ms;
constexpr auto kCallbackWaitAtExit = 200ms;

// A forked child must not send its parent's records or wait for its parent's commands. So it
// abandons this state, and starts with a new one.
struct Process {
  adapters::Sender* sender = new adapters::Sender(adapters::kWeaveStreams);
  // Launches write this, and callbacks on other CPUs read `sender`, so it has its own cache line.
  alignas(64) std::atomic<uint64_t> last_dispatch_id{0};
};
Process* process = nullptr;

// This changes whenever the remembered ids of kernels may have become wrong.
std::atomic<uint64_t> kernel_generation{0};

// What the completion callback needs to know about a command.
template <class Record>
struct Command {
  std::shared_ptr<Queue> queue;
  uint64_t call_start;
  uint64_t call_end;
  Record record;
};

const char* stream_name(const weave_dispatch_record& /*unused*/) { return "kernels"; }
const char* stream_name(const weave_copy_record& /*unused*/) { return "copies"; }

// Stores the command's start and end in its record, on the host's clock. Returns false if the
// runtime gives no usable times.
template <class Record>
bool read_times(cl_event event, Command<Record>& command) {
  const auto get = target.clGetEventProfilingInfo;
  const auto queued = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_QUEUED);
  const auto start = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_START);
  const auto end = query<cl_ulong>(get, event, CL_PROFILING_COMMAND_END);
  if (start == 0 || end < start) return false;

  Device& device = *command.queue->device;
  const std::lock_guard lock(device.clock_mutex);
  const auto offset = static_cast<uint64_t>(
      device.clock.offset_for(std::min(queued, start), command.call_start, command.call_end));
  command.record.start_ts = start + offset;
  command.record.end_ts = end + offset;
  return true;
}

template <class Record>
void CL_CALLBACK on_complete(cl_event event, cl_int status, void* argument) {
  const std::unique_ptr<Command<Record>> command(static_cast<Command<Record>*>(argument));
  adapters::Sender& sender = *process->sender;
  if (status != CL_COMPLETE) {
    sender.add_dropped(stream_name(command->record), "the command failed", 1);
  } else if (!read_times(event, *command)) {
    sender.add_dropped(stream_name(command->record), "the runtime gave no device times", 1);
  } else {
    sender.describe(command->queue->device->record);
    sender.add(command->record);
  }
  --command->queue->in_flight;
  --process->sender->unfinished();
}

// A callback may run a little after clFinish() has returned, so a flush first waits for them.
void await_callbacks(const std::atomic<int64_t>& in_flight, std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (in_flight > 0 && std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(100us);
  }
}

void finish_at_exit() {
  await_callbacks(process->sender->unfinished(), kCallbackWaitAtExit);
  if (adapters::Sender::usable_at_exit()) process->sender->flush(true);
}

// The program's own exit handlers may enqueue or finish work after ours has run.
__attribute__((destructor)) void finish_at_unload() {
  if (process == nullptr || !adapters::Sender::usable_at_exit()) return;
  await_callbacks(process->sender->unfinished(), kCallbackWait);
  if (const int64_t unfinished = process->sender->unfinished().exchange(0); unfinished > 0) {
    process->sender->add_dropped("kernels and copies", "still unfinished at exit",
                                 static_cast<uint64_t>(unfinished));
  }
  process->sender->flush(true);
}

// Exit handlers run in reverse order. Ours is registered at the first command, when the runtime has
// registered its own, so that ours runs before the runtime shuts down.
void register_exit_handler_once() {
  [[maybe_unused]] static const int once = atexit(finish_at_exit);
}

template <class Record>
void follow_record(cl_command_queue handle, cl_event event, const weave_api_record& call,
                   Record record) {
  std::shared_ptr<Queue> queue = find_or_add_queue(handle);
  if (!queue) return;
  register_exit_handler_once();
  record.correlation_id = call.correlation_id;
  record.agent_id = queue->device->record.agent_id;
  record.queue_id = queue->id;

  ++queue->in_flight;
  ++process->sender->unfinished();
  auto* command = new Command<Record>{.queue = std::move(queue),
                                      .call_start = call.start_ts,
                                      .call_end = call.end_ts,
                                      .record = record};
  if (target.clSetEventCallback(event, CL_COMPLETE, on_complete<Record>, command) != CL_SUCCESS) {
    --command->queue->in_flight;
    delete command;
    --process->sender->unfinished();
    process->sender->add_dropped(stream_name(record), "the runtime refused a callback", 1);
  }
}

// Asking the runtime for a kernel's name is slow, so each thread remembers the ids of the kernels
// that it has launched lately. A handle may mean another kernel once any has been released.
uint64_t id_of_kernel(cl_kernel kernel) {
  struct Remembered {
    cl_kernel kernel;
    uint64_t generation;
    uint64_t id;
  };
  // A prime number of entries spreads out handles, which are aligned addresses.
  thread_local std::array<Remembered, 61> recent{};
  Remembered& entry = recent[reinterpret_cast<uintptr_t>(kernel) % recent.size()];
  const uint64_t generation = kernel_generation;
  if (entry.kernel != kernel || entry.generation != generation) {
    const std::string name = query_text(target.clGetKernelInfo, kernel, CL_KERNEL_FUNCTION_NAME);
    entry = {.kernel = kernel, .generation = generation, .id = process->sender->kernel_id(name)};
  }
  return entry.id;
}

weave_dispatch_record new_dispatch(uint64_t kernel_id) {
  weave_dispatch_record record{};
  record.dispatch_id = ++process->last_dispatch_id;
  record.kernel_id = kernel_id;
  record.grid_x = record.grid_y = record.grid_z = 1;
  return record;
}

uint32_t size_in_dimension(const size_t* sizes, cl_uint dimensions, cl_uint index) {
  // The program has left the size to the runtime, which has no way to report its choice.
  if (sizes == nullptr) return 0;
  return index < dimensions ? static_cast<uint32_t>(std::min<size_t>(sizes[index], UINT32_MAX)) : 1;
}

}  // namespace

void start_following_commands() {
  process = new Process;
  pthread_atfork(nullptr, nullptr, [] {
    process = new Process;
    ++kernel_generation;
  });
  weave_on_flush([] {
    await_callbacks(process->sender->unfinished(), kCallbackWait);
    process->sender->flush(true);
  });
}

weave_dispatch_record describe_kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global,
                                      const size_t* local) {
  weave_dispatch_record record = new_dispatch(id_of_kernel(kernel));
  record.grid_x = size_in_dimension(global, dimensions, 0);
  record.grid_y = size_in_dimension(global, dimensions, 1);
  record.grid_z = size_in_dimension(global, dimensions, 2);
  record.workgroup_x = size_in_dimension(local, dimensions, 0);
  record.workgroup_y = size_in_dimension(local, dimensions, 1);
  record.workgroup_z = size_in_dimension(local, dimensions, 2);
  return record;
}

weave_dispatch_record describe_native_kernel() {
  return new_dispatch(process->sender->kernel_id("[native kernel]"));
}

void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_dispatch_record& kernel) {
  follow_record(queue, event, call, kernel);
}

void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_copy_record& copy) {
  follow_record(queue, event, call, copy);
}

cl_int release_command_queue(cl_command_queue handle) {
  const cl_int status = target.clReleaseCommandQueue(handle);
  const std::shared_ptr<Queue> queue = known_queue(handle);
  // C++ and Python bindings retain and release a queue all the time. Only the last release may
  // wait.
  if (status == CL_SUCCESS && queue && --queue->references == 0) {
    await_callbacks(queue->in_flight, kCallbackWait);
    process->sender->flush();
  }
  return status;
}

cl_int release_kernel(cl_kernel kernel) {
  ++kernel_generation;
  return target.clReleaseKernel(kernel);
}

cl_int finish(cl_command_queue handle) {
  const cl_int status = target.clFinish(handle);
  if (!weave_emit_is_cheap() && listening(WEAVE_STREAM_DISPATCH)) process->sender->flush();
  return status;
}

cl_int retain_command_queue(cl_command_queue handle) {
  const cl_int status = target.clRetainCommandQueue(handle);
  if (const auto queue = known_queue(handle); queue && status == CL_SUCCESS) ++queue->references;
  return status;
}

}  // namespace weave::opencl
