// Emits as an adapter would, in amounts that the tests know.
//   emitter known | launches RATE SECONDS | many COUNT | many-late COUNT | forks | windows
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "adapters/common/sender.h"
#include "emit/weave.h"

namespace {

using weave::now_ns;
using weave::adapters::Sender;

constexpr uid_t kNobody = 65534;

Sender& new_sender(weave::adapters::DeviceStreams streams) {
  static Sender* latest = nullptr;
  return *(latest = new Sender(streams));
}

void call(weave_stream stream, uint64_t id, uint64_t start) {
  weave_api_record call{};
  call.kind = 5;
  call.operation = 7;
  call.correlation_id = id;
  call.start_ts = start;
  call.end_ts = start + 100;
  call.flags = WEAVE_API_STACK;
  weave::set_text(call.operation_name, "launch\tkernel");
  weave_emit(stream, &call, 1);
}

void dispatch(Sender& sender, uint64_t kernel, uint64_t id, uint64_t start) {
  weave_dispatch_record dispatch{};
  dispatch.dispatch_id = dispatch.correlation_id = id;
  dispatch.kernel_id = kernel;
  dispatch.start_ts = start + 200;
  dispatch.end_ts = start + 900;
  dispatch.agent_id = 3;
  dispatch.queue_id = 2;
  sender.add(dispatch);
}

void launch(Sender& sender, weave_stream stream, uint64_t kernel, uint64_t id, uint64_t start) {
  call(stream, id, start);
  dispatch(sender, kernel, id, start);
}

void emit_known(weave::adapters::DeviceStreams streams, weave_stream api, uint32_t agent) {
  Sender& sender = new_sender(streams);
  weave_device_record device{};
  device.agent_id = 3;
  weave::set_text(device.identity, agent == 0 ? "0000:01:00.0" : "0000:02:00.0");
  weave::set_text(device.name, "made-up \u00e9 GPU");
  sender.describe(device);
  std::string name;
  while (name.size() < 16384) name += "k" + std::to_string(name.size());
  const uint64_t kernels[] = {sender.kernel_id(name.substr(0, 16384)), sender.kernel_id("short")};
  const uint64_t start = now_ns() - 1'000'000;
  for (uint64_t i = 0; i < 100; ++i) launch(sender, api, kernels[i % 2], i + 1, start + 1000 * i);
  sender.add(weave_copy_record{0, start + 100'000, start + 100'500, uint64_t{1} << 40, 3, 2,
                               WEAVE_COPY_TO_HOST, 0});
  sender.flush(true);
}

int wait_for(pid_t child) {
  int status = 1;
  waitpid(child, &status, 0);
  return status == 0 ? 0 : 1;
}

// Emits a known set of records in the hardest case: from a grandchild that has no privilege, and
// that has replaced each descriptor it inherited with a file of its own.
int known() {
  for (int generation = 0; generation < 2; ++generation) {
    if (const pid_t child = fork()) return wait_for(child);
  }
  if (geteuid() == 0 && (setgid(kNobody) != 0 || setuid(kNobody) != 0)) return 1;
  for (int fd = 3; fd < 256; ++fd) close(fd);
  int own[2];
  if (pipe2(own, O_NONBLOCK) != 0) return 1;
  for (int fd = 5; fd < 16; ++fd) dup2(own[1], fd);

  const weave::Range range("whole");
  emit_known(weave::adapters::kAmdStreams, WEAVE_STREAM_AMD_HIP_API, 0);
  emit_known(weave::adapters::kWeaveStreams, WEAVE_STREAM_API, 1);
  weave_mark("esc\033[31m");
  weave_counter_add("change", -5, "things");
  weave_gauge_set("level", 0.125, nullptr);
  char stray = 0;
  return read(own[0], &stray, 1) < 0 ? 0 : 1;
}

// Prints the count so far and the time, ten times a second.
int launches(uint64_t rate, double seconds) {
  Sender& sender = new_sender(weave::adapters::kWeaveStreams);
  const uint64_t kernel = sender.kernel_id("tick");
  const uint64_t start = now_ns();
  const auto count = static_cast<uint64_t>(static_cast<double>(rate) * seconds);
  for (uint64_t i = 1; i <= count; ++i) {
    if (start + i * 1'000'000'000 / rate > now_ns()) usleep(1000);
    launch(sender, WEAVE_STREAM_API, kernel, i, now_ns() - 900);
    if (i % (rate / 10) != 0) continue;
    printf("%lu %lu\n", i, now_ns());
    fflush(stdout);
  }
  sender.flush(true);
  return 0;
}

// Emits `count` launches of 1,000 different kernels, as fast as they can be recorded. With `late`,
// all the dispatches come first and all the API calls after them.
int many(uint64_t count, bool late) {
  Sender& sender = new_sender(weave::adapters::kWeaveStreams);
  std::vector<uint64_t> kernels(1000);
  for (size_t i = 0; i < kernels.size(); ++i)
    kernels[i] = sender.kernel_id("kernel_number_" + std::to_string(i));
  const uint64_t start = now_ns();
  for (uint64_t i = 1; i <= count; ++i) {
    if (!late) call(WEAVE_STREAM_API, i, start + 2000 * i);
    dispatch(sender, kernels[i * 7 % kernels.size()], i, start + 2000 * i);
    if (i % 4096 == 0) sender.flush();
  }
  sender.flush(true);
  for (uint64_t i = 1; late && i <= count; ++i) call(WEAVE_STREAM_API, i, start + 2000 * i);
  return 0;
}

// Prints how many marks the threads made. Each of the 50 children makes one.
int forks() {
  std::atomic<bool> done = false;
  std::atomic<unsigned> marks = 0;
  const auto chatter = [&] {
    for (; !done; ++marks) {
      weave_mark("thread");
      if (marks % 8 == 0) usleep(50);
    }
  };
  std::thread threads[] = {std::thread(chatter), std::thread(chatter), std::thread(chatter)};
  int failures = 0;
  for (int i = 0; i < 50; ++i) {
    const pid_t child = fork();
    if (child == 0) {
      weave_mark("child");
      _exit(0);
    }
    failures += wait_for(child);
  }
  done = true;
  for (std::thread& thread : threads) thread.join();
  printf("%u\n", marks.load());
  return failures;
}

int windows() {
  weave_mark("before");
  int error = weave_start();
  weave_mark("first");
  error |= weave_stop();
  weave_mark("between");
  usleep(300'000);
  error |= weave_start();
  weave_mark("second");
  return error;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 1 ? argv[1] : "";
  if (mode == "known") return known();
  if (mode.starts_with("many") && argc == 3)
    return many(strtoul(argv[2], nullptr, 10), mode != "many");
  if (mode == "forks") return forks();
  if (mode == "windows") return windows();
  if (mode == "launches" && argc == 4)
    return launches(strtoul(argv[2], nullptr, 10), strtod(argv[3], nullptr));
  return 2;
}
