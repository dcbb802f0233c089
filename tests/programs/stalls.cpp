// Leaves an OpenCL device idle in known ways. For each stall it prints a name, the ns that the
// stall took by the program's own clock, and the ns of that in which the thread waited for a CPU.
//   stalls all [FILE] | brief | many-waits | starve | deep | two | dependency | compile | ranks
#include <CL/cl.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sched.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "emit/weave.h"

#ifdef WITH_MPI
#include <mpi.h>
#endif

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

// Each keeps its own frame: it is not inlined, merged with its like, or left by a tail call.
#define PLANTED extern "C" __attribute__((noinline)) void
#define KEEP_FRAME asm volatile("" : : "i"(__LINE__))

namespace {

constexpr auto kStall = 40ms;
constexpr int kRounds = 6;
constexpr size_t kBlock = 1 << 20, kBlocks = 16;

struct Spent {
  long ns = 0;
  long run_delay_ns = 0;
};

std::map<std::string, Spent> spent;
std::mutex spent_mutex;

void check(bool ok) {
  if (!ok) exit(1);
}

// The scheduler's own count of how long this thread has been runnable without a CPU.
long run_delay_ns() {
  thread_local const int schedstat = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
  char text[64] = {};
  check(pread(schedstat, text, sizeof text - 1, 0) > 0);
  const char* second_field = strchr(text, ' ');
  check(second_field != nullptr);
  return strtol(second_field, nullptr, 10);
}

__attribute__((always_inline)) inline void burn(Clock::duration length) {
  for (const auto end = Clock::now() + length; Clock::now() < end;) continue;
}

struct Device {
  Device() {
    cl_platform_id platform = nullptr;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, ids, &count);
    context = clCreateContext(nullptr, std::min(count, 2U), ids, nullptr, nullptr, nullptr);
    program = build("");
    queue = new_queue(0);
    step(queue);
  }

  cl_program build(const std::string& more) const {
    const std::string text =
        "kernel void work(int n) { for (volatile int i = 0; i < n; ++i) {} }" + more;
    const char* source = text.c_str();
    cl_program built = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    check(clBuildProgram(built, 0, nullptr, "", nullptr, nullptr) == CL_SUCCESS);
    return built;
  }
  cl_command_queue new_queue(int device) const {
    return clCreateCommandQueue(context, ids[device], 0, nullptr);
  }
  cl_event launch(cl_command_queue on, int length = 1000, cl_event after = nullptr) const {
    cl_kernel kernel = clCreateKernel(program, "work", nullptr);
    cl_event event = nullptr;
    clSetKernelArg(kernel, 0, sizeof length, &length);
    check(clEnqueueTask(on, kernel, after != nullptr ? 1 : 0, after != nullptr ? &after : nullptr,
                        &event) == CL_SUCCESS);
    clReleaseKernel(kernel);
    return event;
  }
  void step(cl_command_queue on, int length = 1000) const {
    launch(on, length);
    clFinish(on);
  }

  template <class Stall>
  void after(const char* name, Stall stall, int rounds = kRounds,
             cl_command_queue on = nullptr) const {
    const weave::Range range(name);
    for (int round = 0; round < rounds; ++round) {
      const long delay_before = run_delay_ns();
      const auto start = Clock::now();
      stall();
      const auto length = Clock::now() - start;
      const long delay = run_delay_ns() - delay_before;
      step(on != nullptr ? on : queue, rounds == kRounds ? 20'000'000 : 1000);
      const std::lock_guard lock(spent_mutex);
      spent[name].ns += std::chrono::nanoseconds(length).count();
      spent[name].run_delay_ns += delay;
    }
  }

  cl_device_id ids[2] = {};
  cl_uint count = 0;
  cl_context context;
  cl_program program;
  cl_command_queue queue;
};

[[gnu::always_inline]] inline void ask(int to, int from, bool polls) {
  char byte = 0;
  pollfd readable = {from, POLLIN, 0};
  check(write(to, &byte, 1) == 1 && (!polls || poll(&readable, 1, -1) == 1) &&
        read(from, &byte, 1) == 1);
}

}  // namespace

PLANTED spin_on_host(Clock::duration length) {
  burn(length);
  KEEP_FRAME;
}
PLANTED spin_elsewhere(Clock::duration length) {
  burn(length);
  KEEP_FRAME;
}
PLANTED hold_the_lock() {
  burn(kStall);
  KEEP_FRAME;
}
PLANTED decode_jpeg() {
  burn(kStall);
  KEEP_FRAME;
}
PLANTED take_a_nap() {
  std::this_thread::sleep_for(kStall);
  KEEP_FRAME;
}
PLANTED nap_often(int times, Clock::duration length) {
  for (int i = 0; i < times; ++i) std::this_thread::sleep_for(length);
  KEEP_FRAME;
}
PLANTED nap_very_briefly(int times) {
  for (int i = 0; i < times; ++i) std::this_thread::sleep_for(200us);
  KEEP_FRAME;
}
PLANTED ask_often(int times, int to, int from) {
  for (int i = 0; i < times; ++i) ask(to, from, false);
  KEEP_FRAME;
}
PLANTED wait_for_lock() {
  std::mutex mutex;
  std::atomic<bool> held = false;
  std::thread holder([&] {
    const std::lock_guard lock(mutex);
    held = true;
    held.notify_one();
    hold_the_lock();
  });
  held.wait(false);
  mutex.lock();
  mutex.unlock();
  holder.join();
}
PLANTED read_from_peer(int fd) {
  ask(fd, fd, false);
  KEEP_FRAME;
}
PLANTED poll_the_peer(int fd) {
  ask(fd, fd, true);
  KEEP_FRAME;
}
PLANTED poll_nothing() {
  poll(nullptr, 0, kStall.count());
  KEEP_FRAME;
}
PLANTED next_batch(int to, int from) {
  ask(to, from, false);
  KEEP_FRAME;
}
PLANTED build_again(const Device& device) {
  device.build("// " + std::to_string(Clock::now().time_since_epoch().count()) + "\nkernel void k" +
               std::to_string(getpid()) + "() {}");
  KEEP_FRAME;
}
PLANTED read_from_disk(int fd, char* block) {
  size_t next = 0;
  for (const auto end = Clock::now() + kStall; Clock::now() < end;)
    check(pread(fd, block, kBlocks * kBlock, static_cast<off_t>(next++ % 4 * kBlocks * kBlock)) >
          0);
  KEEP_FRAME;
}

namespace {

// Forks a process that runs `work` for each byte that it reads, and then answers. It ends with us.
void serve(int from, int to, void (*work)()) {
  if (fork() != 0) return;
  for (int fd = 3; fd < 64; ++fd) {
    if (fd != from && fd != to) close(fd);
  }
  for (char byte = 0; read(from, &byte, 1) == 1;) {
    work();
    check(write(to, &byte, 1) == 1);
  }
  _exit(0);
}

int connect_to_slow_peer() {
  sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {}};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  check(bind(server, name, size) == 0 && listen(server, 1) == 0 &&
        getsockname(server, name, &size) == 0 && connect(client, name, size) == 0);
  const int peer = accept(server, nullptr, nullptr);
  serve(peer, peer, take_a_nap);
  return client;
}

// Without a path, the stall on the disk is left out.
void plant_all(const char* path) {
  int requests[2], batches[2];
  check(pipe(requests) == 0 && pipe(batches) == 0);
  serve(requests[0], batches[1], decode_jpeg);
  const int peer = connect_to_slow_peer();
  static char* const block = static_cast<char*>(aligned_alloc(2 * kBlock, kBlocks * kBlock));
  std::fill_n(block, kBlocks * kBlock, 1);
  int file = -1;
  if (path != nullptr) {
    file = open(path, O_RDWR | O_CREAT | O_DIRECT, 0600);
    for (int i = 0; i < 4; ++i) check(write(file, block, kBlocks * kBlock) > 0);
    unlink(path);
  }

  const Device device;
  device.after("spin_on_host", [] { spin_on_host(kStall); });
  device.after("take_a_nap", take_a_nap);
  device.after("wait_for_lock", wait_for_lock);
  device.after("read_from_peer", [&] { read_from_peer(peer); });
  device.after("poll_the_peer", [&] { poll_the_peer(peer); });
  device.after("poll_nothing", poll_nothing);
  if (file >= 0) device.after("read_from_disk", [&] { read_from_disk(file, block); });
  device.after("next_batch", [&] { next_batch(requests[1], batches[0]); });
}

// Each stall is made of waits of 1 ms, or of waits that are too short to get a stack each.
void many_waits() {
  int requests[2], answers[2];
  check(pipe(requests) == 0 && pipe(answers) == 0);
  serve(requests[0], answers[1], [] { spin_elsewhere(1ms); });
  const Device device;
  device.after("nap_often", [] { nap_often(40, 1ms); });
  device.after("ask_often", [&] { ask_often(40, requests[1], answers[0]); });
  device.after("nap_very_briefly", [] { nap_very_briefly(160); });
}

// Shares one CPU with a thread that never rests.
void starve() {
  const Device device;
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  std::jthread rival([](const std::stop_token& stop) {
    while (!stop.stop_requested()) continue;
  });
  timespec before{}, after{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &before);
  device.after("spin_on_host", [] { spin_on_host(3 * kStall); });
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &after);
  spent["cpu"].ns = (after.tv_sec - before.tv_sec) * 1'000'000'000 + after.tv_nsec - before.tv_nsec;
}

// The device has work for all of the first nap, and none for the spin after it.
void deep() {
  const Device device;
  for (int i = 0; i < 50; ++i) device.launch(device.queue, 20'000'000);
  take_a_nap();
  device.step(device.queue);
  device.after("spin_on_host", [] { spin_on_host(kStall); });
}

// Two threads take turns to launch. The one that only waits for its turn must not be blamed.
void two() {
  const Device device;
  std::atomic<int> turn = 0;
  const auto play = [&](int me, const char* name, void (*stall)()) {
    cl_command_queue own = device.new_queue(0);
    for (int round = 0; round < kRounds; ++round) {
      turn.wait(1 - me);
      device.after(name, stall, 1, own);
      turn = 1 - me;
      turn.notify_all();
    }
  };
  const std::jthread other(play, 1, "take_a_nap", take_a_nap);
  play(0, "spin_on_host", [] { spin_on_host(kStall); });
}

void dependency() {
  const Device device;
  check(device.count > 1);
  cl_command_queue second = device.new_queue(1);
  device.step(second);
  for (int round = 0; round < kRounds; ++round) {
    device.launch(second, 1000, device.launch(device.queue, 100'000'000));
    clFinish(second);
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::string mode = argc > 1 ? argv[1] : "";
  if (mode == "all") plant_all(argv[2]);
  if (mode == "many-waits") many_waits();
  if (mode == "starve") starve();
  if (mode == "deep") deep();
  if (mode == "two") two();
  if (mode == "dependency") dependency();
  if (mode == "compile") {
    const Device device;
    device.after(
        "build_again", [&] { build_again(device); }, 2);
  }
  if (mode == "brief") {
    const Device device;
    device.after(
        "spin_on_host", [] { spin_on_host(700us); }, 1500);
    device.after(
        "spin_elsewhere", [] { spin_elsewhere(300us); }, 1500);
  }
#ifdef WITH_MPI
  if (mode == "ranks") {
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    const Device device;
    device.after("step", [&] {
      if (rank == 1) spin_on_host(3 * kStall);
      MPI_Barrier(MPI_COMM_WORLD);
    });
    MPI_Finalize();
  }
#endif
  for (const auto& [name, stall] : spent)
    printf("%s %ld %ld\n", name.c_str(), stall.ns, stall.run_delay_ns);
  return 0;
}
