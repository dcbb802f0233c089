// The host's half of the example workloads. Their arguments are [SIZE [STEPS [--times]]].
#pragma once

#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

using Matrix = std::vector<float>;

// The device waits while the host does this, as it would for a data loader.
__attribute__((noinline)) inline void prepare_input(Matrix& matrix, size_t step) {
  for (size_t i = 0; i < matrix.size(); ++i) matrix[i] = std::sin(static_cast<float>(i + step));
}

struct Job {
  Job(int argc, char** argv)
      : n(argc > 1 ? strtoul(argv[1], nullptr, 10) : 256),
        steps(argc > 2 ? strtoul(argv[2], nullptr, 10) : 20),
        prints_times(argc > 3) {
    if (n != 0 && n <= 8192 && steps != 0) return;
    fprintf(stderr, "usage: %s [SIZE (1 to 8192) [STEPS [--times]]]\n", argv[0]);
    exit(2);
  }

  // One row of a * b + a.
  __attribute__((noinline)) void check_step(const Matrix& a, const Matrix& b, const Matrix& result,
                                            size_t step) const {
    const size_t row = step % n;
    for (size_t column = 0; column < n; ++column) {
      double expected = a[row * n + column];
      for (size_t k = 0; k < n; ++k) expected += double{a[row * n + k]} * b[k * n + column];
      if (std::fabs(expected - result[row * n + column]) < 1e-2) continue;
      fprintf(stderr, "Step %zu gave a wrong result\n", step);
      exit(1);
    }
  }

  // `gemm_ns` is by the runtime's own events.
  void print_result(double gemm_ns, std::chrono::steady_clock::time_point start) const {
    const std::chrono::duration<double, std::nano> wall = std::chrono::steady_clock::now() - start;
    printf("%zu steps of %zu x %zu gemm and vector_add: results are right\n", steps, n, n);
    if (prints_times) printf("gemm_ns %.0f\nwall_ns %.0f\n", gemm_ns, wall.count());
  }

  size_t n, steps;
  bool prints_times;
};
