// Emits through weave_pmu.ko's device, and learns of listeners from its mapped page.
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "emit/session.h"
#include "emit/transport.h"
#include "uapi/weave_emit.h"

namespace weave::emit {
namespace {

constexpr weave_listeners kNoListeners{};
const volatile weave_listeners* listeners = &kNoListeners;
std::atomic<int> device{-1};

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
  device = fd;
  listeners = static_cast<const weave_listeners*>(page);
  gate.mapped = &listeners->mask;
  return 0;
}

int send(const weave_batch& batch) {
  int fd = device;
  if (ioctl(fd, WEAVE_IOC_EMIT, &batch) == 0) return 0;

  // The program may have closed our descriptor, and reused its number.
  const int error = errno;
  uint32_t version = 0;
  if (ioctl(fd, WEAVE_IOC_V1_VERSION, &version) == 0 && version == WEAVE_V1_VERSION) return error;
  const int fresh = open_device();
  if (fresh < 0) return errno;
  if (device.compare_exchange_strong(fd, fresh)) {
    fd = fresh;
  } else if (fd != fresh) {
    close(fresh);
  }
  return ioctl(fd, WEAVE_IOC_EMIT, &batch) == 0 ? 0 : errno;
}

int emit_by_module(weave_stream stream, const void* records, uint32_t count) {
  weave_batch batch{.stream = stream, .count = 0, .records = reinterpret_cast<uintptr_t>(records)};
  for (; count > 0; count -= batch.count) {
    batch.count = std::min<uint32_t>(count, WEAVE_BATCH_MAX);
    if (const int error = send(batch)) return error;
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
    .descriptor = []() -> int { return device; },
};

}  // namespace weave::emit
