// Templates that put a span around any OpenCL call, and follow the commands that some enqueue.
#pragma once

#include <atomic>
#include <tuple>

#include "adapters/common/span.h"
#include "adapters/opencl/commands.h"

namespace weave::opencl {

inline std::atomic<uint64_t> last_correlation_id{0};

class Span : public adapters::Span {
 public:
  Span(const char* name, uint32_t operation, uint32_t flags = 0)
      : adapters::Span(WEAVE_RUNTIME_OPENCL, operation, name, ++last_correlation_id, flags) {}
  ~Span() { emit(WEAVE_STREAM_API); }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;
};

// One instance for each entry of the dispatch table; `Slot` is the entry's index.
template <uint32_t Slot, class Function>
struct Wrapper;

template <uint32_t Slot, class Result, class... Args>
struct Wrapper<Slot, Result (*)(Args...)> {
  static inline const char* name = nullptr;
  static inline Result (*next)(Args...) = nullptr;

  static Result traced(Args... args) {
    if (!listening(WEAVE_STREAM_API)) return next(args...);
    Span span(name, Slot);
    return next(args...);
  }

  // Work::describe(arguments) gives the command's record, all but its ids and times.
  template <class Work>
  static Result enqueue(Args... args) {
    if (!listening(Work::kStream)) return traced(args...);

    std::tuple<Args...> arguments(args...);
    cl_event*& event = std::get<cl_event*>(arguments);
    cl_event own_event = nullptr;
    if (event == nullptr) event = &own_event;

    const bool waits = std::get<const cl_event*>(arguments) != nullptr;
    Span span(name, Slot, WEAVE_API_STACK | (waits ? WEAVE_API_WAITS : 0));
    const Result result = std::apply(next, arguments);
    const weave_api_record& call = span.end();
    if (succeeded(result)) follow(std::get<0>(arguments), *event, call, Work::describe(arguments));
    if (own_event != nullptr) target.clReleaseEvent(own_event);
    return result;
  }

 private:
  static bool succeeded(cl_int status) { return status == CL_SUCCESS; }
  static bool succeeded(const void* mapped) { return mapped != nullptr; }
};

struct KernelWork {
  static constexpr weave_stream kStream = WEAVE_STREAM_DISPATCH;
};

struct NDRange : KernelWork {
  static weave_dispatch_record describe(const auto& args) {
    return describe_kernel(get<1>(args), get<2>(args), get<4>(args), get<5>(args));
  }
};

struct Task : KernelWork {
  static weave_dispatch_record describe(const auto& args) {
    const size_t one = 1;
    return describe_kernel(get<1>(args), 1, &one, &one);
  }
};

struct NativeKernel : KernelWork {
  static weave_dispatch_record describe(const auto& /*args*/) { return describe_native_kernel(); }
};

// `Size` and `Image` are the places of those arguments. A size is in bytes, or is a region.
template <weave_copy_kind Kind, int Size = -1, int Image = -1>
struct Copy {
  static constexpr weave_stream kStream = WEAVE_STREAM_COPY;

  static weave_copy_record describe([[maybe_unused]] const auto& args) {
    weave_copy_record record{};
    record.kind = Kind;
    if constexpr (Size >= 0) record.bytes = volume(get<Size>(args));
    if constexpr (Image >= 0) {
      record.bytes *= query<size_t>(target.clGetImageInfo, get<Image>(args), CL_IMAGE_ELEMENT_SIZE);
    }
    return record;
  }

 private:
  static uint64_t volume(size_t bytes) { return bytes; }
  static uint64_t volume(const size_t* region) { return region[0] * region[1] * region[2]; }
};

}  // namespace weave::opencl
