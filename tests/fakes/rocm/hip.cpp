// The stand-in for HIP and HSA.
#include "hip.h"

#include <hsa/hsa.h>

#include <map>
#include <mutex>

#include "register.h"

struct hipGraphExec {
  std::vector<std::string> kernels;
};
struct ihipStream_t {
  unsigned gpu;
  hipGraphExec* capture = nullptr;
};
struct ihipEvent_t {
  hipGraphExec* capture = nullptr;
};

namespace fake {
namespace {

using HipPayload = rocprofiler_callback_tracing_hip_api_data_t;

Hooks hooks = {
    .call = [](auto /*kind*/, int /*operation*/, void* /*payload*/,
               const std::function<void()>& body) { body(); },
    .load_kernel = [](uint64_t /*id*/, const std::string& /*name*/) {},
    .dispatch = [](unsigned /*gpu*/, uint64_t /*id*/, uint64_t /*start*/) {},
    .copy = [](auto /*direction*/, unsigned /*gpu*/, uint64_t /*bytes*/, uint64_t /*start*/) {}};

thread_local int current_device = 0;
std::vector<hipStream_t> streams;  // Only one thread creates them.

void call_hip(int operation, HipPayload& payload, const std::function<void()>& body) {
  static std::once_flag opened;
  std::call_once(opened, hsa_init);
  hooks.call(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, operation, &payload, body);
}

// Makes the call NAME with these arguments, and runs BODY in it. BODY may change `payload`.
#define FAKE_CALL(NAME, BODY, ...)                                           \
  do {                                                                       \
    HipPayload payload = {.args = {.NAME = {__VA_ARGS__}}, .retval = {}};    \
    call_hip(ROCPROFILER_HIP_RUNTIME_API_ID_##NAME, payload, [&] { BODY; }); \
  } while (false)

unsigned gpu_of(hipStream_t stream) {
  static const std::vector<unsigned> kVisible = visible_gpus();
  return stream != nullptr ? stream->gpu : kVisible.at(static_cast<size_t>(current_device));
}

uint64_t kernel_id(const std::string& name) {
  static std::mutex mutex;
  static std::map<std::string, uint64_t> ids;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = ids.try_emplace(name, ids.size() + 1);
  if (is_new) hooks.load_kernel(entry->second, name);
  return entry->second;
}

// The kernels reach the GPU inside the call that rings its doorbell.
void run_kernels(const std::vector<std::string>& names, hipStream_t stream) {
  if (stream != nullptr && stream->capture != nullptr) {
    stream->capture->kernels.insert(stream->capture->kernels.end(), names.begin(), names.end());
    return;
  }
  hooks.call(ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, 0, nullptr, [&] {
    for (const std::string& name : names) {
      const uint64_t id = kernel_id(name);
      hooks.dispatch(gpu_of(stream), id, name == "endless" ? kNeverStarts : work());
    }
  });
}

void run_copy(size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  constexpr size_t kLeastForEngine = 4096;
  if (bytes < kLeastForEngine || kind == hipMemcpyDeviceToDevice)
    return run_kernels({"__amd_rocclr_copyBuffer"}, stream);
  hooks.call(ROCPROFILER_CALLBACK_TRACING_HSA_AMD_EXT_API, 0, nullptr, [&] {
    hooks.copy(kind == hipMemcpyDeviceToHost ? ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST
                                             : ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE,
               gpu_of(stream), bytes, work());
  });
}

// A failed call leaves its result as it was, and not null.
void give_memory(void*& memory, size_t bytes, HipPayload& payload) {
  if (bytes > size_t{1} << 30) {
    payload.retval.hipError_t_retval = hipErrorOutOfMemory;
  } else {
    memory = malloc(bytes);
  }
}

void marker(int operation, const char* message) {
  rocprofiler_callback_tracing_marker_api_data_t data = {{{message}}, {}};
  hooks.call(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, operation, &data, [] {});
}

}  // namespace

namespace hip {

void plain_call(int operation) {
  HipPayload payload{};
  call_hip(operation, payload, [] {});
}

void set_device(int device) { FAKE_CALL(hipSetDevice, current_device = device, device); }

hipStream_t create_stream() {
  hipStream_t stream = nullptr;
  FAKE_CALL(hipStreamCreateWithPriority, stream = new ihipStream_t{gpu_of(nullptr)}, &stream);
  streams.push_back(stream);
  return stream;
}

void launch(const char* kernel, hipStream_t stream) {
  FAKE_CALL(hipLaunchKernel, run_kernels({kernel}, stream), stream);
}

void copy(void* to, const void* from, size_t bytes, hipMemcpyKind kind, hipStream_t stream) {
  FAKE_CALL(hipMemcpyAsync, run_copy(bytes, kind, stream), to, from, bytes, kind, stream);
}

void fill(size_t bytes, hipStream_t stream) {
  FAKE_CALL(hipMemsetAsync, run_kernels({"__amd_rocclr_fillBufferAligned"}, stream), bytes, stream);
}

void call_host_function(hipStream_t stream) { FAKE_CALL(hipLaunchHostFunc, , stream); }

hipEvent_t create_event() {
  plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipEventCreateWithFlags);
  return new ihipEvent_t;
}

void record(hipEvent_t event, hipStream_t stream) {
  FAKE_CALL(hipEventRecord, event->capture = stream ? stream->capture : nullptr, event, stream);
}

void wait(hipStream_t stream, hipEvent_t event) {
  FAKE_CALL(hipStreamWaitEvent, if (event->capture) stream->capture = event->capture, event,
            stream);
}

void synchronize(hipEvent_t event) { FAKE_CALL(hipEventSynchronize, , event); }
void synchronize(hipStream_t stream) { FAKE_CALL(hipStreamSynchronize, , stream); }

void begin_capture(hipStream_t stream) {
  FAKE_CALL(hipStreamBeginCapture, stream->capture = new hipGraphExec, stream);
}

hipGraphExec_t end_capture(hipStream_t stream) {
  hipGraphExec_t graph = stream->capture;
  FAKE_CALL(hipStreamEndCapture,
            for (hipStream_t other
                 : streams) other->capture = nullptr,
            stream);
  plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphGetNodes);
  plain_call(ROCPROFILER_HIP_RUNTIME_API_ID_hipGraphInstantiate);
  return graph;
}

void launch(hipGraphExec_t graph, hipStream_t stream) {
  FAKE_CALL(hipGraphLaunch, run_kernels(graph->kernels, stream), graph, stream);
}

void* allocate(size_t bytes) {
  void* memory = &hooks;
  FAKE_CALL(hipMalloc, give_memory(memory, bytes, payload), &memory, bytes);
  return memory != &hooks ? memory : nullptr;
}

void* allocate_pinned(size_t bytes) {
  void* memory = &hooks;
  FAKE_CALL(hipHostMalloc, give_memory(memory, bytes, payload), &memory, bytes);
  return memory != &hooks ? memory : nullptr;
}

void free(void* memory) { FAKE_CALL(hipFree, ::free(memory), memory, 0); }
void pin(void* memory, size_t bytes) { FAKE_CALL(hipHostRegister, , memory, bytes); }
void unpin(void* memory) { FAKE_CALL(hipHostUnregister, , memory, 0); }

}  // namespace hip

// This is all that happens when a library registers its kernels. The GPU is opened later.
void start() { register_runtime("hip", hooks); }

void launch(unsigned gpu, const char* kernel, unsigned count) {
  if (current_device != static_cast<int>(gpu)) hip::set_device(static_cast<int>(gpu));
  if (count == 1) return hip::launch(kernel, nullptr);
  thread_local hipGraphExec graph;
  graph.kernels.assign(count, kernel);
  hip::launch(&graph, nullptr);
}

void copy_to(unsigned gpu, uint64_t bytes) {
  if (current_device != static_cast<int>(gpu)) hip::set_device(static_cast<int>(gpu));
  FAKE_CALL(hipMemcpy, run_copy(bytes, hipMemcpyHostToDevice, nullptr), &hooks, &bytes, bytes,
            hipMemcpyHostToDevice);
}

void push(const char* name) { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA, name); }
void pop() { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop, nullptr); }
void mark(const char* name) { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA, name); }

}  // namespace fake

hsa_status_t hsa_init() {
  fake::register_runtime("hsa", fake::hooks);
  fake::load_own_comgr();
  return HSA_STATUS_SUCCESS;
}
