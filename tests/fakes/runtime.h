// What gpu_shaped.cpp asks of a stand-in for a vendor's runtime, and what the stand-ins share.
//
// $FAKE_FAULT makes one misbehave, and $FAKE_LOG names a file in which it notes its counters' use.
// A call that breaks the vendor's documented rules aborts the process.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string>

namespace fake {

inline constexpr unsigned kGpus = 2;
// The start of a kernel whose end is never reported.
inline constexpr uint64_t kNeverStarts = UINT64_MAX;

void start();
// Several kernels are launched as one graph.
void launch(unsigned gpu, const char* kernel, unsigned count);
void copy_to(unsigned gpu, uint64_t bytes);
void push(const char* name);
void pop();
void mark(const char* name);

inline uint64_t now(clockid_t clock = CLOCK_BOOTTIME) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<uint64_t>(time.tv_sec) * 1'000'000'000 + static_cast<uint64_t>(time.tv_nsec);
}

// Returns how long each kernel and copy takes. $FAKE_WORK_NS changes it.
inline uint64_t work_ns() {
  static const char* const chosen = getenv("FAKE_WORK_NS");
  static const uint64_t length = chosen != nullptr ? strtoul(chosen, nullptr, 10) : 10'000;
  return length;
}

// Returns when the work began.
inline uint64_t work() {
  const uint64_t start = now();
  while (now() < start + work_ns()) continue;
  return start;
}

inline void require(bool holds, const char* rule) {
  if (holds) return;
  fprintf(stderr, "stand-in: a rule is broken: %s\n", rule);
  abort();
}

inline bool has_fault(const std::string& name) {
  const char* fault = getenv("FAKE_FAULT");
  return fault != nullptr && name == fault;
}

inline void note(const char* what, uint64_t gpu) {
  const char* path = getenv("FAKE_LOG");
  if (path == nullptr) return;
  const int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  dprintf(fd, "%s gpu%lu\n", what, gpu);
  close(fd);
}

}  // namespace fake
