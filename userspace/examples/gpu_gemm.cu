// The demo's workload for CUDA and, built with hipcc, for HIP: matrix products and vector sums,
// checked on the host. It uses nothing of perf-weave.
//
// Usage: weave-example-cuda [SIZE [STEPS [--times]]]
#ifdef __HIPCC__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

#include "gemm.h"

#define CHECK(call)                                                         \
  if (const GPU(Error_t) status = (call); status != GPU(Success)) {         \
    fprintf(stderr, "%s failed: %s\n", #call, GPU(GetErrorString)(status)); \
    return 1;                                                               \
  }

extern "C" __global__ void gemm(const float* a, const float* b, float* c, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x, row = i / n, column = i % n;
  if (row >= n) return;
  float sum = 0;
  for (size_t k = 0; k < n; ++k) sum += a[row * n + k] * b[k * n + column];
  c[i] = sum;
}

extern "C" __global__ void vector_add(const float* a, const float* b, float* c, size_t n) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < n * n) c[i] = a[i] + b[i];
}

int main(int argc, char** argv) {
  const Job job(argc, argv);
  const size_t n = job.n, bytes = n * n * sizeof(float);
  constexpr unsigned kThreads = 256;
  const auto blocks = static_cast<unsigned>((n * n + kThreads - 1) / kThreads);
  float *a_buffer, *b_buffer, *product, *sum;
  for (float** buffer : {&a_buffer, &b_buffer, &product, &sum}) CHECK(GPU(Malloc)(buffer, bytes));
  GPU(Event_t) before, after;
  CHECK(GPU(EventCreate)(&before));
  CHECK(GPU(EventCreate)(&after));

  Matrix a(n * n), b(n * n), result(n * n);
  prepare_input(b, job.steps);
  CHECK(GPU(Memcpy)(b_buffer, b.data(), bytes, GPU(MemcpyHostToDevice)));
  // The runtime loads a kernel at its first use. This call makes it do so now, and not between the
  // two events that time the first step.
  GPU(FuncAttributes) attributes;
  CHECK(GPU(FuncGetAttributes)(&attributes, reinterpret_cast<const void*>(gemm)));
  double gemm_ns = 0;
  const auto start = std::chrono::steady_clock::now();
  for (size_t step = 0; step < job.steps; ++step) {
    prepare_input(a, step);
    CHECK(GPU(Memcpy)(a_buffer, a.data(), bytes, GPU(MemcpyHostToDevice)));
    CHECK(GPU(EventRecord)(before));
    gemm<<<blocks, kThreads>>>(a_buffer, b_buffer, product, n);
    CHECK(GPU(EventRecord)(after));
    vector_add<<<blocks, kThreads>>>(product, a_buffer, sum, n);
    CHECK(GPU(GetLastError)());
    CHECK(GPU(Memcpy)(result.data(), sum, bytes, GPU(MemcpyDeviceToHost)));
    float ms = 0;
    CHECK(GPU(EventElapsedTime)(&ms, before, after));
    gemm_ns += 1e6 * ms;
    job.check_step(a, b, result, step);
  }
  job.print_result(gemm_ns, start);
}
