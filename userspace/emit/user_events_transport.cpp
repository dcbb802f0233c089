// Emits through the kernel's user_events, which needs Linux 6.4. We register an event for each
// stream, and the kernel sets the stream's bit in gate.enabled while the event has a listener.
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "emit/pack.h"
#include "emit/recorder_socket.h"
#include "emit/time_namespace.h"
#include "emit/transport.h"

namespace weave::emit {
namespace {

// These are user_reg and user_unreg of linux/user_events.h, a header that older systems lack.
struct __attribute__((packed)) Registration {
  uint32_t size;
  uint8_t enable_bit;
  uint8_t enable_size;
  uint16_t flags;
  uint64_t enable_address;
  uint64_t definition;
  uint32_t write_index;
};
struct __attribute__((packed)) Unregistration {
  uint32_t size;
  uint8_t enable_bit;
  uint8_t reserved[3];
  uint64_t enable_address;
};
constexpr unsigned long kRegister = _IOWR('*', 0, void*);
constexpr unsigned long kUnregister = _IOW('*', 2, void*);

// The descriptor of user_events_data, and the identity of that file.
std::atomic<int> data_fd{-1};
std::atomic<dev_t> data_device;
std::atomic<ino_t> data_inode;

// Each write starts with the index that the kernel gave to the stream's event.
std::atomic<uint32_t> write_index[WEAVE_NR_STREAMS];

// Writes the event's definition in the kernel's syntax: "NAME TYPE FIELD; TYPE FIELD; ...".
void define_event(const SchemaStream& stream, char* out, size_t size) {
  int used = snprintf(out, size, "%s%s u64 emit_ts", kUserEventPrefix, stream.event);
  for (const SchemaField& field : stream.fields)
    used += snprintf(out + used, size - used, "; %s %s", packed_type(field), field.name);
}

int register_stream(int fd, uint8_t stream) {
  char definition[1024];
  define_event(kSchema[stream], definition, sizeof definition);
  Registration registration = {.size = sizeof registration,
                               .enable_bit = stream,
                               .enable_size = sizeof gate.enabled,
                               .flags = 0,
                               .enable_address = reinterpret_cast<uintptr_t>(&gate.enabled),
                               .definition = reinterpret_cast<uintptr_t>(definition),
                               .write_index = 0};
  if (ioctl(fd, kRegister, &registration) != 0) {
    if (errno != EADDRINUSE) return errno;
    // The bit may still be registered from an earlier descriptor, which the program has closed. The
    // same error also means an event of this name with other fields, so we try again only once.
    const Unregistration unregistration = {.size = sizeof unregistration,
                                           .enable_bit = stream,
                                           .reserved = {},
                                           .enable_address = registration.enable_address};
    ioctl(fd, kUnregister, &unregistration);
    if (ioctl(fd, kRegister, &registration) != 0) return errno;
  }
  write_index[stream] = registration.write_index;
  return 0;
}

bool is_data_file(int fd) {
  struct stat status {};
  return fd >= 0 && fstat(fd, &status) == 0 && status.st_dev == data_device &&
         status.st_ino == data_inode;
}

// This runs before every batch, because the program may have closed our descriptor and reused its
// number. A write to that would corrupt one of the program's own files.
int open_user_events() {
  int current_fd = data_fd;
  if (is_data_file(current_fd)) return 0;
  const int fd = open_or_borrow("/sys/kernel/tracing/user_events_data");
  if (fd < 0) return errno;
  struct stat status {};
  int error = fstat(fd, &status) == 0 ? 0 : errno;
  for (uint8_t stream = 0; error == 0 && stream < WEAVE_NR_STREAMS; ++stream) {
    error = register_stream(fd, stream);
  }
  if (error == 0) {
    data_device = status.st_dev;
    data_inode = status.st_ino;
    // If another thread has reopened the file meanwhile, its descriptor is kept and ours is closed.
    if (data_fd.compare_exchange_strong(current_fd, fd) || current_fd == fd) return 0;
  }
  close(fd);
  return error;
}

int emit_by_user_events(weave_stream stream, const void* records, uint32_t count) {
  if (const int error = open_user_events()) return error;
  return send_in_host_time(stream, records, count, [&](const void* record, uint64_t emit_ts) {
    const uint32_t index = write_index[stream];
    char buffer[sizeof index + kLargestPacked];
    memcpy(buffer, &index, sizeof index);
    const size_t size = sizeof index + pack(stream, record, emit_ts, buffer + sizeof index);
    // The kernel gives EBADF if the last listener has just left, which is not a failure.
    return write(data_fd, buffer, size) >= 0 || errno == EBADF ? 0 : errno;
  });
}

}  // namespace

const Transport kUserEventsTransport = {
    .name = "user_events",
    .open = open_user_events,
    .listening = []() -> uint32_t { return gate.enabled; },
    .emit = emit_by_user_events,
    .descriptor = []() -> int { return data_fd; },
};

}  // namespace weave::emit
