// Emits through an ioctl on the device of weave_pmu.ko, which fires a tracepoint for each record.
// The module says who listens in a page that we map.
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "emit/recorder_socket.h"
#include "emit/transport.h"
#include "uapi/weave_emit.h"

namespace weave::emit {
namespace {

constexpr weave_listeners kNoListeners{};
const volatile weave_listeners* listeners = &kNoListeners;
std::atomic<int> device_fd{-1};

int open_device() { return open_or_borrow("/dev/" WEAVE_EMIT_DEVICE); }

int open_module() {
  if (listeners != &kNoListeners) return 0;
  const int fd = open_device();
  if (fd < 0) return errno;
  void* page = mmap(nullptr, sizeof(weave_listeners), PROT_READ, MAP_SHARED, fd, 0);
  if (page == MAP_FAILED) {
    const int error = errno;
    close(fd);
    return error;
  }
  device_fd = fd;
  listeners = static_cast<const weave_listeners*>(page);
  gate.mapped = &listeners->mask;
  return 0;
}

bool is_our_device(int fd) {
  uint32_t version = 0;
  return ioctl(fd, WEAVE_IOC_V1_VERSION, &version) == 0 && version == WEAVE_V1_VERSION;
}

// Replaces a descriptor that is no longer ours. If several threads do so at once, all of them get
// the descriptor of the first. Returns -1 and sets errno on failure.
int reopen_device(int stale_fd) {
  const int new_fd = open_device();
  if (new_fd < 0) return -1;
  int current_fd = stale_fd;
  if (device_fd.compare_exchange_strong(current_fd, new_fd)) return new_fd;
  if (current_fd != new_fd) close(new_fd);
  return current_fd;
}

int send_batch(const weave_batch& batch) {
  int fd = device_fd;
  if (ioctl(fd, WEAVE_IOC_EMIT, &batch) == 0) return 0;

  // The program may have closed our descriptor, and reused its number.
  const int error = errno;
  if (is_our_device(fd)) return error;
  fd = reopen_device(fd);
  return fd >= 0 && ioctl(fd, WEAVE_IOC_EMIT, &batch) == 0 ? 0 : errno;
}

int emit_by_module(weave_stream stream, const void* records, uint32_t count) {
  weave_batch batch{.stream = stream, .count = 0, .records = reinterpret_cast<uintptr_t>(records)};
  for (; count > 0; count -= batch.count) {
    batch.count = count < WEAVE_BATCH_MAX ? count : WEAVE_BATCH_MAX;
    if (const int error = send_batch(batch)) return error;
    batch.records += batch.count * kSchema[stream].record_size;
  }
  return 0;
}

}  // namespace

const Transport kModuleTransport = {
    .name = "module",
    .open = open_module,
    .listening = []() -> uint32_t { return listeners->mask; },
    .arrivals = []() -> uint32_t { return listeners->arrivals; },
    .emit = emit_by_module,
    .descriptor = []() -> int { return device_fd; },
};

}  // namespace weave::emit
