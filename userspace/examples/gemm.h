// The host code that the OpenCL, CUDA and HIP examples share: their arguments, their input and the
// check of their results. The arguments are [SIZE [STEPS [--times]]].
#pragma once

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Matrix = std::vector<float>;

// The device is idle while the host does this, as it would be for a data loader. This function and
// check_step() are kept out of line, so that a report can name them.
__attribute__((noinline)) inline void prepare_input(Matrix& matrix, size_t step) {
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = std::sin(static_cast<float>(i + step));
}

struct Job {
  static constexpr size_t kMaxSize = 8192;
  static constexpr double kTolerance = 1e-2;

  Job(int argc, char** argv)
      : n(argc > 1 ? strtoul(argv[1], nullptr, 10) : 256),
        steps(argc > 2 ? strtoul(argv[2], nullptr, 10) : 20),
        prints_times(argc > 3) {
    if (n != 0 && n <= kMaxSize && steps != 0) return;
    fprintf(stderr, "usage: %s [SIZE (1 to %zu) [STEPS [--times]]]\n", argv[0], kMaxSize);
    exit(2);
  }

  // Exits unless `result` is a * b + a. Checking all of it would take longer than the device did,
  // so each step checks one row.
  __attribute__((noinline)) void check_step(const Matrix& a, const Matrix& b, const Matrix& result,
                                            size_t step) const {
    const size_t row = step % n;
    for (size_t column = 0; column < n; ++column) {
      double expected = a[row * n + column];
      for (size_t k = 0; k < n; ++k) expected += double{a[row * n + k]} * b[k * n + column];
      if (std::fabs(expected - result[row * n + column]) < kTolerance) continue;
      fprintf(stderr, "Step %zu gave a wrong result\n", step);
      exit(1);
    }
  }

  // `gemm_ns` is the time of all gemm kernels as the runtime's own events measured it, which the
  // tests compare with the recording.
  void print_result(double gemm_ns, std::chrono::steady_clock::time_point start) const {
    const std::chrono::duration<double, std::nano> wall = std::chrono::steady_clock::now() - start;
    printf("%zu steps of %zu x %zu gemm and vector_add: results are right\n", steps, n, n);
    if (prints_times) printf("gemm_ns %.0f\nwall_ns %.0f\n", gemm_ns, wall.count());
  }

  size_t n;  // Each matrix has n rows and n columns.
  size_t steps;
  bool prints_times;
};
