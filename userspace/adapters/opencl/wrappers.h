// The wrappers that the layer puts in place of OpenCL's functions. Each one times its call, and
// those of the clEnqueue* functions also follow the command that they enqueue.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "adapters/common/span.h"
#include "adapters/opencl/commands.h"

namespace weave::opencl {

inline std::atomic<uint64_t> last_correlation_id{0};

// An OpenCL call that lasts as long as its scope, and is emitted when the scope ends.
class ScopedCall : public adapters::Span {
 public:
  ScopedCall(const char* name, uint32_t operation)
      : adapters::Span(WEAVE_RUNTIME_OPENCL, operation, name, ++last_correlation_id, 0) {}
  ~ScopedCall() { emit(WEAVE_STREAM_API); }
  ScopedCall(const ScopedCall&) = delete;
  ScopedCall& operator=(const ScopedCall&) = delete;
};

// Each entry of the dispatch table gets a Wrapper of its own, and so its own `name` and `next`.
// `Slot` is the entry's index, which is also the `operation` of its records.
template <uint32_t Slot, class Function>
struct Wrapper;

template <uint32_t Slot, class Result, class... Args>
struct Wrapper<Slot, Result (*)(Args...)> {
  static inline const char* name = nullptr;
  static inline Result (*next)(Args...) = nullptr;

  static Result traced(Args... args) {
    if (!listening(WEAVE_STREAM_API)) return next(args...);
    ScopedCall call(name, Slot);
    return next(args...);
  }

  // `Command` is one of the types below. It names the command's stream, and its describe() starts
  // the command's record from the arguments of the call.
  template <class Command>
  static Result enqueue(Args... args) {
    if (!listening(Command::kStream)) return traced(args...);

    std::tuple<Args...> arguments(args...);
    // We need the command's event. If the program does not ask for it, we ask for it ourselves.
    cl_event*& event = std::get<cl_event*>(arguments);
    cl_event own_event = nullptr;
    if (event == nullptr) event = &own_event;

    const bool has_wait_list = std::get<const cl_event*>(arguments) != nullptr;
    adapters::Span call(WEAVE_RUNTIME_OPENCL, Slot, name, ++last_correlation_id,
                        WEAVE_API_STACK | (has_wait_list ? WEAVE_API_WAITS : 0));
    const Result result = std::apply(next, arguments);
    // The call is sent first, so that it is known by the time that its command's record arrives.
    call.emit(WEAVE_STREAM_API);
    if (succeeded(result))
      follow(std::get<0>(arguments), *event, call.end(), Command::describe(arguments));
    if (own_event != nullptr) target.clReleaseEvent(own_event);
    return result;
  }

 private:
  // The clEnqueueMap* functions return a pointer, and all others a status.
  static bool succeeded(cl_int status) { return status == CL_SUCCESS; }
  static bool succeeded(const void* mapped) { return mapped != nullptr; }
};

struct KernelCommand {
  static constexpr weave_stream kStream = WEAVE_STREAM_DISPATCH;
};

struct NDRange : KernelCommand {
  static weave_dispatch_record describe(const auto& args) {
    return describe_kernel(/*kernel=*/get<1>(args), /*dimensions=*/get<2>(args),
                           /*global=*/get<4>(args), /*local=*/get<5>(args));
  }
};

struct Task : KernelCommand {
  static weave_dispatch_record describe(const auto& args) {
    const size_t one = 1;
    return describe_kernel(get<1>(args), 1, &one, &one);
  }
};

struct NativeKernel : KernelCommand {
  static weave_dispatch_record describe(const auto& /*args*/) { return describe_native_kernel(); }
};

inline constexpr int kNoArgument = -1;

// A command that moves memory. `SizeIndex` says which argument of the call gives the size, either
// as a number or as a region of three dimensions. For an image that size is in pixels, and
// `ImageIndex` says which argument is the image.
template <weave_copy_kind Kind, int SizeIndex = kNoArgument, int ImageIndex = kNoArgument>
struct Copy {
  static constexpr weave_stream kStream = WEAVE_STREAM_COPY;

  static weave_copy_record describe([[maybe_unused]] const auto& args) {
    weave_copy_record record{};
    record.kind = Kind;
    if constexpr (SizeIndex != kNoArgument) record.bytes = volume(get<SizeIndex>(args));
    if constexpr (ImageIndex != kNoArgument) {
      record.bytes *=
          query<size_t>(target.clGetImageInfo, get<ImageIndex>(args), CL_IMAGE_ELEMENT_SIZE);
    }
    return record;
  }

 private:
  static uint64_t volume(size_t bytes) { return bytes; }
  static uint64_t volume(const size_t* region) { return region[0] * region[1] * region[2]; }
};

}  // namespace weave::opencl
