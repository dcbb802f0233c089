// How the stand-in for libcuda tells the stand-in for CUPTI what a program does.
#pragma once

#include <cuda.h>

#include <cstdint>
#include <string_view>

// CUDA's headers leave these types incomplete.
struct CUctx_st {
  uint32_t device;  // CUDA's number for it in this process.
};
struct CUstream_st {
  uint32_t device;
  uint32_t id;
  uint64_t ready_at = 0;  // When all that it has been given will have ended.
  CUgraph capture = nullptr;
};

namespace fake {

// A kernel, or a copy to the device. Its times are known as soon as it is launched.
struct Work {
  const char* kernel = nullptr;
  unsigned blocks = 1, threads = 1;
  uint64_t bytes = 0;
  bool is_pinned = false;
  uint64_t ns = 0;
  uint32_t graph = 0, node = 0;
  uint32_t correlation = 0;
  uint64_t start = 0;
};

struct Call {
  bool is_runtime;
  std::string_view name;  // As in CUPTI's enums, so with its version.
  const void* arguments;
  const char* kernel = nullptr;  // The name of the kernel that it launches, if it does.
  uint32_t correlation = 0;
  CUcontext context = nullptr;
  int result = 0;
  uint64_t word_for_subscriber = 0xdead;  // CUPTI does not promise to clear it.
};

class Tool {
 public:
  virtual ~Tool() = default;
  virtual void on_start() = 0;
  virtual void on_call(Call& call, bool has_returned) = 0;
  virtual void on_context(CUcontext context) = 0;
  virtual void on_work(const Work& work, const CUstream_st& stream) = 0;
  virtual void on_memory(uint64_t address, uint64_t bytes, bool is_pinned, bool is_freed,
                         uint32_t device, uint32_t correlation) = 0;
};

extern Tool* tool;
CUstream default_stream_of(CUcontext context);
// Whether cuInit() has been called in this process, or in one that it was forked from.
bool has_driver_started();

// These bracket each API call. A call inside another shares its correlation id.
void enter(Call& call);
int leave(Call& call, int result);

template <class Body>
int traced(Call call, const Body& body) {
  enter(call);
  return leave(call, body());
}

// These make no API call. The first makes a graph of `count` kernels.
CUgraphExec graph_of(const char* kernel, unsigned count);
void delay_default_stream(uint64_t ns);

}  // namespace fake
