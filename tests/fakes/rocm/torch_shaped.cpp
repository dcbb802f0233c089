// A program that uses HIP as PyTorch does. Usage: PROGRAM MODE [STEPS]
//
//   train     Forward on the main thread, backward on another, and a graph for the optimizer.
//   workers   Forks inside a range, before the GPU is opened. Two children then use it.
//   memory    Allocates, and copies to and from pageable and pinned memory.
//   starve    Makes a call while malloc() fails.
//   attend    Launches a kernel for each line of its input.
//   hang      Launches a kernel that never ends, and waits for a line of input.
//   abort     Aborts before it uses a GPU.
#include <sys/wait.h>

#include <iostream>
#include <thread>
#include <vector>

#include "../runtime.h"
#include "hip.h"

// PyTorch's wheels bring the old roctx.
extern "C" {
void roctxMarkA(const char* message);
void roctxRangePushA(const char* message);
void roctxRangePop();
uint64_t roctxRangeStartA(const char* message);
void roctxRangeStop(uint64_t id);

void* __libc_malloc(size_t bytes);  // NOLINT(bugprone-reserved-identifier)
}

namespace {

namespace hip = fake::hip;

thread_local bool is_starved = false;

void run_operator(const char* kernel, hipStream_t stream) {
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipGetDevice);
  hip::set_device(0);
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipStreamIsCapturing);
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipMemGetAllocationGranularity);
  hip::launch(kernel, stream);
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipGetLastError);
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipEventQuery);
}

// The graph forks to a second stream and joins again.
hipGraphExec_t capture_optimizer(hipStream_t stream, hipStream_t side) {
  hipEvent_t event = hip::create_event();
  hip::begin_capture(stream);
  run_operator("scale", stream);
  hip::record(event, stream);
  hip::wait(side, event);
  run_operator("decay", side);
  hip::record(event, side);
  hip::wait(stream, event);
  run_operator("update", stream);
  return hip::end_capture(stream);
}

void train(long steps) {
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipModuleLoadData);
  hipStream_t graphs = hip::create_stream(), collectives = hip::create_stream();
  hipGraphExec_t optimizer = capture_optimizer(graphs, collectives);
  hipEvent_t gradients = hip::create_event(), reduced = hip::create_event();
  for (long step = 0; step < steps; ++step) {
    roctxRangePushA("step");
    for (int layer = 0; layer < 4; ++layer) run_operator("forward", nullptr);
    std::thread([&] {
      for (int layer = 0; layer < 4; ++layer) run_operator("backward", nullptr);
      hip::record(gradients, nullptr);
      hip::wait(collectives, gradients);
      run_operator("all_reduce", collectives);
      hip::record(reduced, collectives);
    }).join();
    hip::synchronize(reduced);
    hip::launch(optimizer, graphs);
    hip::synchronize(graphs);
    roctxRangePop();
  }
  hip::call_host_function(graphs);
  hip::plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipDeviceSynchronize);
}

void fork_workers(long steps) {
  const uint64_t setup = roctxRangeStartA("setup");
  roctxMarkA("forking");
  for (int worker = 0; worker < 2; ++worker) {
    if (fork() != 0) continue;
    hip::set_device(worker);
    for (long step = 0; step < steps; ++step) {
      fake::push("batch");
      hip::launch("decode", nullptr);
      fake::pop();
    }
    exit(0);
  }
  while (wait(nullptr) > 0) continue;
  roctxRangeStop(setup);
}

void use_memory() {
  constexpr size_t kBytes = 1 << 16;
  void* device = hip::allocate(2 * kBytes);
  char* pinned = static_cast<char*>(hip::allocate_pinned(kBytes));
  fake::require(hip::allocate(size_t{1} << 40) == nullptr, "a huge allocation fails");
  std::vector<char> plain(kBytes);
  hip::copy(device, plain.data(), 5000, hipMemcpyHostToDevice, nullptr);
  hip::copy(device, pinned + 100, 6000, hipMemcpyDefault, nullptr);
  hip::copy(plain.data(), device, 4, hipMemcpyDeviceToHost, nullptr);
  hip::copy(device, device, 7000, hipMemcpyDeviceToDevice, nullptr);
  hip::fill(8000, nullptr);
  hip::pin(plain.data(), kBytes);
  hip::copy(plain.data(), device, 9000, hipMemcpyDeviceToHost, nullptr);
  hip::unpin(plain.data());
  hip::copy(plain.data(), device, 10000, hipMemcpyDeviceToHost, nullptr);
  hip::free(device);
}

void starve() {
  run_operator("before", nullptr);
  is_starved = true;
  hip::set_device(0);
  is_starved = false;
  run_operator("after", nullptr);
}

[[gnu::noinline]] void launch_endless_kernel() {
  for (int i = 0; i < 5; ++i) hip::launch("finished", nullptr);
  hip::launch("endless", nullptr);
  std::cin.get();
}

void attend() {
  for (std::string kernel; std::getline(std::cin, kernel);) {
    hip::launch(kernel.c_str(), nullptr);
    std::cout << getpid() << '\n' << std::flush;
  }
}

}  // namespace

extern "C" void* malloc(size_t bytes) noexcept {
  return is_starved ? nullptr : __libc_malloc(bytes);
}

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  const long steps = argc > 2 ? strtol(argv[2], nullptr, 10) : 10;
  fake::start();
  if (mode == "train") train(steps);
  if (mode == "workers") fork_workers(steps);
  if (mode == "memory") use_memory();
  if (mode == "starve") starve();
  if (mode == "attend") attend();
  if (mode == "hang") launch_endless_kernel();
  if (mode == "abort") abort();
  puts("finished");
}
