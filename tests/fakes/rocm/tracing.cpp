// The stand-in's tracing: callbacks on the calling thread, and a buffer that only a flush empties,
// on another thread. Whatever it lends to the tool is freed at once.
#include <cstring>
#include <list>
#include <mutex>
#include <thread>
#include <vector>

#include "sdk.h"

namespace fake {
namespace {

constexpr const char* kCalls[] = {"hipLaunchKernel", "hipGraphLaunch", "hipMemcpy",
                                  "hsa_signal_store_screlease"};
enum Call { kLaunch, kGraph, kCopy, kDoorbell };

struct Buffer {
  std::mutex mutex;
  rocprofiler_buffer_tracing_cb_t take = nullptr;
  std::list<rocprofiler_buffer_tracing_kernel_dispatch_record_t> kernels;
  std::list<rocprofiler_buffer_tracing_memory_copy_record_t> copies;
  std::map<std::string, uint64_t> kernel_ids;
};
Buffer& buffer = *new Buffer;
std::atomic<uint64_t> correlations = 0;

Context* tracer() {
  for (Context& context : sdk().contexts) {
    if (context.active && !context.counting) return &context;
  }
  return nullptr;
}

bool is_buffered(int kind) { return tracer() != nullptr && tracer()->buffered.contains(kind); }

void call(rocprofiler_callback_tracing_kind_t kind, int operation, void* payload,
          const auto& body) {
  const auto callback = tracer() != nullptr && tracer()->callbacks.contains(kind)
                            ? tracer()->callbacks.at(kind)
                            : nullptr;
  rocprofiler_callback_tracing_record_t record = {
      {++correlations}, kind, operation, ROCPROFILER_CALLBACK_PHASE_ENTER, payload};
  rocprofiler_user_data_t own = {0};
  if (callback != nullptr) callback(record, &own, nullptr);
  body(record.correlation_id);
  record.phase = ROCPROFILER_CALLBACK_PHASE_EXIT;
  if (callback != nullptr) callback(record, &own, nullptr);
}

// The kernel's code object is unloaded again long before the dispatch is delivered.
uint64_t load_kernel(const std::string& name) {
  const std::lock_guard lock(buffer.mutex);
  const auto [entry, is_new] = buffer.kernel_ids.try_emplace(name, buffer.kernel_ids.size() + 1);
  std::string symbol = name + ".kd";
  rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t data = {entry->second,
                                                                                 symbol.c_str()};
  if (is_new)
    call(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
         ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, &data, [](auto /*id*/) {});
  symbol.assign(symbol.size(), '?');
  return entry->second;
}

void marker(int operation, const char* message) {
  rocprofiler_callback_tracing_marker_api_data_t data = {{{message}}, {}};
  call(ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API, operation, &data, [](auto /*id*/) {});
}

}  // namespace

void launch(unsigned gpu, const char* kernel, unsigned count) {
  const uint64_t kernel_id = load_kernel(kernel);
  call(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, count > 1 ? kGraph : kLaunch, nullptr,
       [&](auto id) {
         call(ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API, kDoorbell, nullptr, [](auto /*id*/) {});
         for (unsigned i = 0; i < count; ++i) {
           const uint64_t start = work(), dispatch = ++sdk().kernels[gpu];
           const std::lock_guard lock(buffer.mutex);
           if (is_buffered(ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH))
             buffer.kernels.push_back(
                 {id,
                  start,
                  start + work_ns(),
                  {{agent_of(gpu)}, {gpu + 1}, kernel_id, dispatch, {64, 1, 1}, {4096, 1, 1}}});
         }
       });
}

void copy_to(unsigned gpu, uint64_t bytes) {
  call(ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, kCopy, nullptr, [&](auto id) {
    const uint64_t start = work();
    const std::lock_guard lock(buffer.mutex);
    if (is_buffered(ROCPROFILER_BUFFER_TRACING_MEMORY_COPY))
      buffer.copies.push_back({ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE,
                               id,
                               start,
                               start + work_ns(),
                               {agent_of(gpu)},
                               {kCpuAgent},
                               bytes});
  });
}

void push(const char* name) { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA, name); }
void pop() { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop, nullptr); }
void mark(const char* name) { marker(ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA, name); }

}  // namespace fake

using namespace fake;

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t id, rocprofiler_callback_tracing_kind_t kind,
    const int32_t* /*operations*/, size_t /*count*/, rocprofiler_callback_tracing_cb_t callback,
    void* /*data*/) {
  require(sdk().configurable(id).callbacks.emplace(kind, callback).second,
          "a service is set up once");
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    rocprofiler_callback_tracing_kind_t /*kind*/, int32_t operation, const char** name,
    uint64_t* /*length*/) {
  *name = kCalls[operation];
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_create_buffer(rocprofiler_context_id_t id, size_t size,
                                               size_t watermark,
                                               rocprofiler_buffer_policy_t /*policy*/,
                                               rocprofiler_buffer_tracing_cb_t take, void* /*data*/,
                                               rocprofiler_buffer_id_t* made) {
  sdk().configurable(id);
  require(watermark <= size && made->handle == 0,
          "a buffer holds its watermark, and is made from 0");
  buffer.take = take;
  made->handle = 1;
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_configure_buffer_tracing_service(
    rocprofiler_context_id_t id, rocprofiler_buffer_tracing_kind_t kind,
    const int32_t* /*operations*/, size_t /*count*/, rocprofiler_buffer_id_t into) {
  require(into.handle == 1 && sdk().configurable(id).buffered.emplace(kind, true).second,
          "a service is set up once, on a buffer");
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_flush_buffer(rocprofiler_buffer_id_t id) {
  require(id.handle == 1, "no such buffer");
  std::unique_lock lock(buffer.mutex);
  auto kernels = std::move(buffer.kernels);
  auto copies = std::move(buffer.copies);
  lock.unlock();
  std::vector<rocprofiler_record_header_t> headers;
  headers.reserve(kernels.size() + copies.size());
  for (auto& kernel : kernels)
    headers.push_back(
        {ROCPROFILER_BUFFER_CATEGORY_TRACING, ROCPROFILER_BUFFER_TRACING_KERNEL_DISPATCH, &kernel});
  for (auto& copy : copies)
    headers.push_back(
        {ROCPROFILER_BUFFER_CATEGORY_TRACING, ROCPROFILER_BUFFER_TRACING_MEMORY_COPY, &copy});
  std::vector<rocprofiler_record_header_t*> pointers;
  pointers.reserve(headers.size());
  for (auto& header : headers) pointers.push_back(&header);
  if (!headers.empty())
    std::thread(buffer.take, rocprofiler_context_id_t{1}, id, pointers.data(), pointers.size(),
                nullptr, has_fault("drops") ? 7 : 0)
        .join();
  return ROCPROFILER_STATUS_SUCCESS;
}
