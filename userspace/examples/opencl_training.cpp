// The demo's workload: it trains a linear layer to mirror its input, on the first OpenCL device.
// It has two common faults for a report to find. The device has nothing to do while the host loads
// each batch, and a checkpoint makes one step in 25 slow. It uses nothing of perf-weave.
//
// Usage: weave-example-training [WIDTH [STEPS]]
#include <CL/cl.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

#include "opencl_helpers.h"

namespace {

constexpr size_t kBatch = 32;  // The number of samples in a batch.
constexpr size_t kMaxWidth = 4096;
constexpr size_t kCheckpointInterval = 25;

// A batch and its errors have BATCH rows of WIDTH values. The weights have WIDTH such rows.
constexpr const char* kSource = R"(
kernel void forward(global const float* batch, global const float* weights, global float* errors) {
  size_t column = get_global_id(0), sample = get_global_id(1);
  global const float* input = batch + sample * WIDTH;
  float output = 0;
  for (size_t k = 0; k < WIDTH; ++k) output += input[k] * weights[column * WIDTH + k];
  errors[sample * WIDTH + column] = output - input[WIDTH - 1 - column];
}
kernel void backward(global const float* batch, global const float* errors, global float* slopes) {
  size_t k = get_global_id(0), column = get_global_id(1);
  float sum = 0;
  for (size_t sample = 0; sample < BATCH; ++sample)
    sum += batch[sample * WIDTH + k] * errors[sample * WIDTH + column];
  slopes[column * WIDTH + k] = sum;
}
kernel void update(global const float* slopes, global float* weights) {
  size_t i = get_global_id(1) * WIDTH + get_global_id(0);
  weights[i] -= slopes[i] / (WIDTH + BATCH);
})";

void launch(cl_command_queue queue, cl_kernel kernel, std::array<size_t, 2> size) {
  check(
      clEnqueueNDRangeKernel(queue, kernel, 2, nullptr, size.data(), nullptr, 0, nullptr, nullptr),
      "Launching");
}

std::vector<float> download(cl_command_queue queue, cl_mem buffer, size_t count) {
  std::vector<float> values(count);
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, count * sizeof(float), values.data(), 0,
                            nullptr, nullptr),
        "Reading");
  return values;
}

}  // namespace

// The parts of a step are kept out of line, so that a report can name them without debug
// information.

// Stands for reading and decoding samples. Each value is a sum of noise, with a variance of 1.
__attribute__((noinline)) void load_batch(std::vector<float>& batch) {
  constexpr int kTerms = 192;
  for (float& value : batch) {
    double sum = 0;
    for (int term = 0; term < kTerms; ++term) sum += drand48() - 0.5;
    value = static_cast<float>(sum * std::sqrt(12.0 / kTerms));
  }
}

__attribute__((noinline)) double read_loss(cl_command_queue queue, cl_mem errors, size_t count) {
  const std::vector<float> values = download(queue, errors, count);
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count;
}

// Writes the weights as text, to a file that is deleted when it is closed.
__attribute__((noinline)) void save_checkpoint(cl_command_queue queue, cl_mem weights,
                                               size_t count) {
  FILE* file = tmpfile();
  if (file != nullptr) {
    for (const float weight : download(queue, weights, count)) fprintf(file, "%.17g\n", weight);
    if (fclose(file) == 0) return;
  }
  perror("Writing a checkpoint");
  exit(1);
}

int main(int argc, char** argv) {
  const size_t width = argc > 1 ? strtoul(argv[1], nullptr, 10) : 512;
  const size_t steps = argc > 2 ? strtoul(argv[2], nullptr, 10) : 40;
  if (argc > 3 || width == 0 || width > kMaxWidth || steps == 0) {
    fprintf(stderr, "usage: %s [WIDTH (1 to %zu) [STEPS]]\n", argv[0], kMaxWidth);
    return 2;
  }

  cl_device_id device = first_device();
  cl_context context =
      create("clCreateContext", clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_command_queue queue = create("clCreateCommandQueue", clCreateCommandQueue, context, device, 0);
  const std::string sizes =
      "-DWIDTH=" + std::to_string(width) + " -DBATCH=" + std::to_string(kBatch);
  cl_program program = build_program(context, kSource, sizes.c_str());

  const auto zeros = [&](size_t rows) {
    std::vector<float> values(rows * width);
    return create("clCreateBuffer", clCreateBuffer, context, CL_MEM_COPY_HOST_PTR,
                  values.size() * sizeof(float), values.data());
  };
  cl_mem on_device[] = {zeros(kBatch), zeros(kBatch), zeros(width), zeros(width)};
  const auto [inputs, errors, weights, slopes] = on_device;
  cl_kernel forward = make_kernel(program, "forward", {inputs, weights, errors});
  cl_kernel backward = make_kernel(program, "backward", {inputs, errors, slopes});
  cl_kernel update = make_kernel(program, "update", {slopes, weights});

  std::vector<float> batch(kBatch * width);
  std::vector<double> losses;
  for (size_t step = 1; step <= steps; ++step) {
    load_batch(batch);
    check(clEnqueueWriteBuffer(queue, inputs, CL_FALSE, 0, batch.size() * sizeof(float),
                               batch.data(), 0, nullptr, nullptr),
          "Writing");
    launch(queue, forward, {width, kBatch});
    launch(queue, backward, {width, width});
    launch(queue, update, {width, width});
    losses.push_back(read_loss(queue, errors, batch.size()));
    if (step % kCheckpointInterval == 0) save_checkpoint(queue, weights, width * width);
  }
  printf("%zu steps of training: the loss went from %.3f to %.3f\n", steps, losses.front(),
         losses.back());

  for (cl_kernel kernel : {forward, backward, update}) clReleaseKernel(kernel);
  for (cl_mem memory : on_device) clReleaseMemObject(memory);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
}
