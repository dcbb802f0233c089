// The stand-in's tracing. Calls are reported on the calling thread, and the end of a GPU's work on
// another. Whatever it lends to the tool is freed at once.
#include <pthread.h>

#include <mutex>
#include <thread>
#include <utility>

#include "sdk.h"

namespace fake {
namespace {

#define FAKE_NAME(name, type) #name,
constexpr const char* kHipNames[] = {FAKE_HIP_FUNCTIONS(FAKE_NAME)};

std::atomic<uint64_t> correlations = 0;
// Work gets the id of the innermost call that is traced.
thread_local uint64_t innermost_call = 0;

// One operation's way through a tool's callback.
struct Report {
  Report(rocprofiler_callback_tracing_kind_t kind, int operation, uint64_t correlation)
      : record{{correlation}, kind, operation, ROCPROFILER_CALLBACK_PHASE_NONE, nullptr} {
    for (const Context& context : sdk().contexts) {
      const auto service = context.services.find(kind);
      if (!context.active || service == context.services.end()) continue;
      const std::set<int>& operations = service->second.operations;
      if (operations.empty() || operations.contains(operation)) callback = service->second.callback;
    }
  }

  // The real SDK's callers are C, so an exception would end the program.
  void send(rocprofiler_callback_phase_t phase, void* payload) noexcept {
    record.phase = phase;
    record.payload = payload;
    callback(record, &state, nullptr);
  }

  rocprofiler_callback_tracing_record_t record;
  rocprofiler_callback_tracing_cb_t callback = nullptr;
  rocprofiler_user_data_t state = {0};
};

// Stands for the thread on which HSA handles signals. It comes round once a millisecond.
class Completions {
 public:
  void add(std::function<void()> completion) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(completion));
    if (std::exchange(has_thread_, true)) return;
    std::thread([this] {
      for (;; usleep(1000)) {
        if (!has_fault("slow_gpu")) deliver();
      }
    }).detach();
  }

  void deliver() {
    const std::lock_guard delivering(delivery_mutex_);
    std::unique_lock lock(mutex_);
    const auto due = std::exchange(waiting_, {});
    lock.unlock();
    for (const auto& completion : due) completion();
  }

 private:
  std::mutex delivery_mutex_, mutex_;
  std::vector<std::function<void()>> waiting_;
  bool has_thread_ = false;
};
Completions* completions = new Completions;
[[maybe_unused]] const int kRenewInChild =
    pthread_atfork(nullptr, nullptr, [] { completions = new Completions; });

uint64_t correlation_for_work() { return innermost_call != 0 ? innermost_call : ++correlations; }

void call(rocprofiler_callback_tracing_kind_t kind, int operation, void* payload,
          const std::function<void()>& body) {
  Report report(kind, operation, 0);
  if (report.callback == nullptr || sdk().finalizing) return body();
  report.record.correlation_id = {++correlations};
  const uint64_t outer = std::exchange(innermost_call, report.record.correlation_id.internal);
  report.send(ROCPROFILER_CALLBACK_PHASE_ENTER, payload);
  body();
  report.send(ROCPROFILER_CALLBACK_PHASE_EXIT, payload);
  innermost_call = outer;
}

// The kernel's code object is unloaded again before the kernel runs.
void load_kernel(uint64_t kernel_id, const std::string& name) {
  std::string symbol = name + ".kd";
  rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t data = {kernel_id,
                                                                                 symbol.c_str()};
  call(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT, ROCPROFILER_CODE_OBJECT_LOAD, nullptr, [] {});
  call(ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT,
       ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, &data, [] {});
  symbol.assign(symbol.size(), '?');
}

// All streams of a GPU share one queue of HSA's.
void dispatch(unsigned gpu, uint64_t kernel_id, uint64_t start) {
  static std::atomic<uint64_t> dispatches = 0;
  ++sdk().kernels[gpu];
  Report report(ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH, ROCPROFILER_KERNEL_DISPATCH_ENQUEUE,
                correlation_for_work());
  if (report.callback == nullptr) return;
  const uint64_t number = ++dispatches;
  if (has_fault("note_intercepts")) note("intercept", gpu);
  rocprofiler_callback_tracing_kernel_dispatch_data_t data = {
      0, 0, {{agent_of(gpu)}, {gpu + 1}, kernel_id, number, {64, 1, 1}, {4096, 1, 1}}};
  report.send(ROCPROFILER_CALLBACK_PHASE_ENTER, &data);
  Report completion = report;
  report.send(ROCPROFILER_CALLBACK_PHASE_EXIT, &data);

  // The real SDK says nothing of a kernel whose times it cannot read.
  if (has_fault("drops") && number <= 7) return;
  if (start == kNeverStarts) return;
  completion.record.operation = ROCPROFILER_KERNEL_DISPATCH_COMPLETE;
  data.start_timestamp = start;
  data.end_timestamp = start + work_ns();
  completions->add([=]() mutable { completion.send(ROCPROFILER_CALLBACK_PHASE_NONE, &data); });
}

void copy(rocprofiler_memory_copy_operation_t direction, unsigned gpu, uint64_t bytes,
          uint64_t start) {
  Report report(ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY, direction, correlation_for_work());
  if (report.callback == nullptr) return;
  rocprofiler_callback_tracing_memory_copy_data_t data = {
      0,
      0,
      {direction == ROCPROFILER_MEMORY_COPY_DEVICE_TO_HOST ? kCpuAgent : agent_of(gpu)},
      {direction == ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE ? kCpuAgent : agent_of(gpu)},
      bytes};
  report.send(ROCPROFILER_CALLBACK_PHASE_ENTER, &data);
  data.start_timestamp = start;
  data.end_timestamp = start + work_ns();
  completions->add([=]() mutable { report.send(ROCPROFILER_CALLBACK_PHASE_EXIT, &data); });
}

}  // namespace

Hooks tracing_hooks() { return {call, load_kernel, dispatch, copy}; }

void wait_for_completions() { completions->deliver(); }

}  // namespace fake

using namespace fake;

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t id, rocprofiler_callback_tracing_kind_t kind,
    const int32_t* operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void* /*data*/) {
  const Service service = {callback, {operations, operations + count}};
  require(sdk().configurable(id).services.emplace(kind, service).second,
          "a service is set up once");
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_iterate_callback_tracing_kind_operations(
    rocprofiler_callback_tracing_kind_t kind, rocprofiler_callback_tracing_kind_operation_cb_t take,
    void* data) {
  require(kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API, "the stand-in lists only HIP");
  for (int operation = 0; operation < ROCPROFILER_HIP_RUNTIME_API_ID_LAST; ++operation)
    take(kind, operation, data);
  return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_query_callback_tracing_kind_operation_name(
    rocprofiler_callback_tracing_kind_t kind, int32_t operation, const char** name,
    uint64_t* /*length*/) {
  *name = kind == ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API ? kHipNames[operation]
          : kind == ROCPROFILER_CALLBACK_TRACING_HSA_CORE_API  ? "hsa_signal_store_screlease"
                                                               : "hsa_amd_memory_async_copy";
  return ROCPROFILER_STATUS_SUCCESS;
}
