// The stand-in for libcuda's streams, events, graphs and memory.
//
// Nothing runs. Work is given the time at which it would start and end, and waiting for it is
// sleeping until then. A kernel whose name starts with "spin" takes as many ns as its argument
// says.
#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <utility>
#include <vector>

#include "busy_time.h"
#include "machine.h"
#include "tool.h"

using namespace fake;

struct CUevent_st {
  uint64_t happens_at = 0;
};
struct CUgraph_st {
  std::vector<Work> nodes;
};
struct CUgraphExec_st {
  uint32_t id;
  std::vector<Work> nodes;
};

namespace {

constexpr uint64_t kLaunchLatencyNs = 4'000, kPauseInGraphNs = 3'000;

struct Driver {
  std::mutex mutex;
  std::array<CUctx_st, kMostGpus> contexts;
  std::array<CUstream, kMostGpus> default_streams{};
  std::vector<CUstream> streams;
  std::map<uint64_t, uint64_t> allocations;
  std::set<const void*> pinned;
  uint32_t graphs = 0;
};
Driver& driver = *new Driver;

// $FAKE_FIRST_ID changes where they start.
std::atomic<uint32_t> last_correlation = [] {
  const char* first = getenv("FAKE_FIRST_ID");
  return first != nullptr ? static_cast<uint32_t>(strtoul(first, nullptr, 10)) : 0;
}();
thread_local CUcontext current = nullptr;
thread_local uint32_t correlation = 0, depth = 0;

CUstream new_stream(uint32_t device) {
  constexpr uint32_t kFirstId = 7;
  return driver.streams.emplace_back(
      new CUstream_st{device, kFirstId + static_cast<uint32_t>(driver.streams.size())});
}

CUstream_st& stream_of(CUstream stream) {
  require(current != nullptr, "there is a current context");
  return *(stream != nullptr ? stream : default_stream_of(current));
}

// The caller holds the mutex.
void run(Work work, CUstream_st& stream, uint64_t not_before) {
  work.correlation = correlation;
  work.start = std::max(stream.ready_at, not_before);
  stream.ready_at = work.start + work.ns;
  if (work.kernel != nullptr) {
    static const std::vector<unsigned> gpus = visible_gpus();
    BusyTime::add_kernel(gpus[stream.device], work.start, stream.ready_at);
  }
  if (tool != nullptr) tool->on_work(work, stream);
}

int submit(const Work& work, CUstream handle) {
  const std::lock_guard lock(driver.mutex);
  CUstream_st& stream = stream_of(handle);
  if (stream.capture != nullptr) {
    stream.capture->nodes.push_back(work);
  } else {
    run(work, stream, now() + kLaunchLatencyNs);
  }
  return 0;
}

int wait_until(const auto& find_time) {
  std::unique_lock lock(driver.mutex);
  const uint64_t time = find_time();
  lock.unlock();
  const timespec until = {static_cast<time_t>(time / 1'000'000'000),
                          static_cast<long>(time % 1'000'000'000)};
  while (now() < time) clock_nanosleep(CLOCK_BOOTTIME, TIMER_ABSTIME, &until, nullptr);
  return 0;
}

void* allocate(size_t bytes, bool is_pinned) {
  void* memory = malloc(bytes);
  const auto address = reinterpret_cast<uintptr_t>(memory);
  const std::lock_guard lock(driver.mutex);
  driver.allocations[address] = bytes;
  if (is_pinned) driver.pinned.insert(memory);
  if (tool != nullptr)
    tool->on_memory(address, bytes, is_pinned, false, current->device, correlation);
  return memory;
}

// Each of these arguments takes one word, as in CUPTI's struct for the function.
template <class... Arguments>
CUresult call(std::string_view name, const auto& body, Arguments*... arguments) {
  const std::array<const void*, sizeof...(Arguments) + 1> words = {arguments...};
  return static_cast<CUresult>(
      traced({.is_runtime = false, .name = name, .arguments = words.data()}, body));
}

}  // namespace

CUstream fake::default_stream_of(CUcontext context) {
  return driver.default_streams[context->device];
}

void fake::enter(Call& call) {
  if (depth++ == 0) correlation = ++last_correlation;
  call.correlation = correlation;
  call.context = current;
  if (tool != nullptr) tool->on_call(call, false);
}

int fake::leave(Call& call, int result) {
  call.result = result;
  call.context = current;
  if (tool != nullptr) tool->on_call(call, true);
  --depth;
  return result;
}

CUgraphExec fake::graph_of(const char* kernel, unsigned count) {
  const std::lock_guard lock(driver.mutex);
  return new CUgraphExec_st{++driver.graphs,
                            std::vector<Work>(count, {.kernel = kernel, .ns = work_ns()})};
}

void fake::delay_default_stream(uint64_t ns) {
  const std::lock_guard lock(driver.mutex);
  stream_of(nullptr).ready_at = now() + ns;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return call("cuDevicePrimaryCtxRetain", [&] {
    require(static_cast<size_t>(device) < visible_gpus().size(), "the device exists");
    const std::lock_guard lock(driver.mutex);
    *context = &driver.contexts.at(device);
    if (driver.default_streams[device] != nullptr) return 0;
    (*context)->device = device;
    driver.default_streams[device] = new_stream(device);
    if (tool != nullptr) tool->on_context(*context);
    return 0;
  });
}

CUresult cuCtxSetCurrent(CUcontext context) {
  return call("cuCtxSetCurrent", [&] { return current = context, 0; });
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  return call("cuCtxGetCurrent", [&] { return *context = current, 0; });
}

CUresult cuModuleLoadData(CUmodule* module, const void* /*image*/) {
  return call("cuModuleLoadData", [&] { return *module = nullptr, 0; });
}

// A function's handle is its name.
CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* name) {
  *function = reinterpret_cast<CUfunction>(strdup(name));
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                        unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                        CUstream stream, void** arguments, void** /*extra*/) {
  const char* name = reinterpret_cast<const char*>(function);
  const Call launch = {
      .is_runtime = false, .name = "cuLaunchKernel", .arguments = nullptr, .kernel = name};
  return static_cast<CUresult>(traced(launch, [&] {
    if (blocks == 0) return int{CUDA_ERROR_INVALID_VALUE};
    const bool spins = std::string_view(name).starts_with("spin");
    return submit({.kernel = name,
                   .blocks = blocks,
                   .threads = threads,
                   .ns = spins ? *static_cast<uint64_t*>(arguments[0]) : work_ns()},
                  stream);
  }));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr /*to*/, const void* from, size_t bytes, CUstream stream) {
  return call("cuMemcpyHtoDAsync_v2", [&] {
    std::unique_lock lock(driver.mutex);
    const bool is_pinned = driver.pinned.contains(from);
    lock.unlock();
    return bytes == 0 ? 0
                      : submit({.bytes = bytes, .is_pinned = is_pinned, .ns = work_ns()}, stream);
  });
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return call("cuMemAlloc_v2",
              [&] { return *address = reinterpret_cast<uintptr_t>(allocate(bytes, false)), 0; });
}

CUresult cuMemAllocHost(void** memory, size_t bytes) {
  return call("cuMemAllocHost_v2", [&] { return *memory = allocate(bytes, true), 0; });
}

CUresult cuMemFree(CUdeviceptr address) {
  return call("cuMemFree_v2", [&] {
    const std::lock_guard lock(driver.mutex);
    if (tool != nullptr)
      tool->on_memory(address, driver.allocations.at(address), false, true, current->device,
                      correlation);
    free(reinterpret_cast<void*>(address));
    return 0;
  });
}

CUresult cuStreamCreate(CUstream* stream, unsigned /*flags*/) {
  const std::lock_guard lock(driver.mutex);
  *stream = new_stream(current->device);
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* event, unsigned /*flags*/) {
  *event = new CUevent_st;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
  const auto body = [&] {
    const std::lock_guard lock(driver.mutex);
    event->happens_at = stream_of(stream).ready_at;
    return 0;
  };
  return call("cuEventRecord", body, event, stream);
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  const auto body = [&] {
    const std::lock_guard lock(driver.mutex);
    CUstream_st& stream = stream_of(handle);
    stream.ready_at = std::max(stream.ready_at, event->happens_at + kLaunchLatencyNs);
    return 0;
  };
  return call("cuStreamWaitEvent", body, handle, event);
}

// The function does not run. It would take as many ns as its argument points to.
CUresult cuLaunchHostFunc(CUstream handle, CUhostFn /*function*/, void* ns) {
  const auto body = [&] {
    const std::lock_guard lock(driver.mutex);
    CUstream_st& stream = stream_of(handle);
    stream.ready_at = std::max(stream.ready_at, now()) + *static_cast<uint64_t*>(ns);
    return 0;
  };
  return call("cuLaunchHostFunc", body, handle);
}

CUresult cuEventSynchronize(CUevent event) {
  return call(
      "cuEventSynchronize", [&] { return wait_until([&] { return event->happens_at; }); }, event);
}

CUresult cuStreamSynchronize(CUstream stream) {
  const auto body = [&] { return wait_until([&] { return stream_of(stream).ready_at; }); };
  return call("cuStreamSynchronize", body, stream);
}

CUresult cuCtxSynchronize() {
  const auto last_end = [] {
    uint64_t end = 0;
    for (CUstream stream : driver.streams) {
      if (stream->device == current->device) end = std::max(end, stream->ready_at);
    }
    return end;
  };
  return call("cuCtxSynchronize", [&] { return wait_until(last_end); });
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return call("cuStreamBeginCapture_v2", [&] { return stream->capture = new CUgraph_st, 0; });
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return call("cuStreamEndCapture",
              [&] { return *graph = std::exchange(stream->capture, nullptr), 0; });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* made, CUgraph graph,
                                     unsigned long long /*flags*/) {
  return call("cuGraphInstantiateWithFlags", [&] {
    const std::lock_guard lock(driver.mutex);
    *made = new CUgraphExec_st{++driver.graphs, graph->nodes};
    return 0;
  });
}

CUresult cuGraphLaunch(CUgraphExec graph, CUstream handle) {
  return call("cuGraphLaunch", [&] {
    const std::lock_guard lock(driver.mutex);
    CUstream_st& stream = stream_of(handle);
    uint32_t index = 0;
    for (Work node : graph->nodes) {
      node.graph = graph->id;
      node.node = index++;
      run(node, stream,
          node.node == 0 ? now() + kLaunchLatencyNs : stream.ready_at + kPauseInGraphNs);
    }
    return 0;
  });
}
