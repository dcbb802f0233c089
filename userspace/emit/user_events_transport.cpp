// Emits through the kernel's user_events (Linux 6.4), which keeps our enable bits up to date.
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "emit/pack.h"
#include "emit/session.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

// The ABI of linux/user_events.h, which older systems lack.
struct __attribute__((packed)) Registration {
  uint32_t size;
  uint8_t enable_bit;
  uint8_t enable_size;
  uint16_t flags;
  uint64_t enable_address;
  uint64_t definition;
  uint32_t write_index;
};
struct __attribute__((packed)) Withdrawal {
  uint32_t size;
  uint8_t enable_bit;
  uint8_t reserved[3];
  uint64_t enable_address;
};
constexpr unsigned long kRegister = _IOWR('*', 0, void*);
constexpr unsigned long kUnregister = _IOW('*', 2, void*);

std::atomic<int> data_file{-1};
std::atomic<dev_t> data_device;
std::atomic<ino_t> data_inode;
std::atomic<uint32_t> write_index[WEAVE_NR_STREAMS];

int register_stream(int fd, uint8_t stream) {
  char definition[1024];
  int used = snprintf(definition, sizeof definition, "%s%s u64 emit_ts", kUserEventPrefix,
                      kSchema[stream].event);
  for (const SchemaField& field : kSchema[stream].fields) {
    used += snprintf(definition + used, sizeof definition - used, "; %s %s", packed_type(field),
                     field.name);
  }
  const auto address = reinterpret_cast<uintptr_t>(&gate.enabled);
  Registration request = {sizeof request,
                          stream,
                          sizeof gate.enabled,
                          0,
                          address,
                          reinterpret_cast<uintptr_t>(definition),
                          0};
  while (ioctl(fd, kRegister, &request) != 0) {
    // The bit is still bound from before our descriptor was closed.
    const Withdrawal withdrawal = {sizeof withdrawal, stream, {}, address};
    if (errno != EADDRINUSE || (ioctl(fd, kUnregister, &withdrawal) != 0 && errno != ENOENT))
      return errno;
  }
  write_index[stream] = request.write_index;
  return 0;
}

// The program may have closed our descriptor and reused its number: never write to its file.
int open_user_events() {
  struct stat status {};
  int known = data_file;
  if (known >= 0 && fstat(known, &status) == 0 && status.st_dev == data_device &&
      status.st_ino == data_inode) {
    return 0;
  }
  const int fd = open_or_borrow("/sys/kernel/tracing/user_events_data");
  if (fd < 0) return errno;
  int error = fstat(fd, &status) == 0 ? 0 : errno;
  for (uint8_t stream = 0; error == 0 && stream < WEAVE_NR_STREAMS; ++stream) {
    error = register_stream(fd, stream);
  }
  if (error == 0) {
    data_device = status.st_dev;
    data_inode = status.st_ino;
    if (data_file.compare_exchange_strong(known, fd) || known == fd) return 0;
  }
  close(fd);
  return error;
}

int emit_by_user_events(weave_stream stream, const void* records, uint32_t count) {
  if (const int error = open_user_events()) return error;
  return for_each_record(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    const uint32_t index = write_index[stream];
    char buffer[sizeof index + kLargestPacked];
    memcpy(buffer, &index, sizeof index);
    const size_t size = sizeof index + pack(stream, record, emit_ts, buffer + sizeof index);
    // EBADF: the last listener has just left.
    return write(data_file, buffer, size) >= 0 || errno == EBADF ? 0 : errno;
  });
}

}  // namespace

const Transport kUserEventsTransport = {
    .name = "user_events",
    .open = open_user_events,
    .listening = []() -> uint32_t { return gate.enabled; },
    .emit = emit_by_user_events,
    .descriptor = []() -> int { return data_file; },
};

}  // namespace weave::emit
