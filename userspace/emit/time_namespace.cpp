#include "emit/time_namespace.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace weave::emit {

uint64_t time_offset = 0;

// The file has a line for each clock, such as "boottime SECONDS NANOSECONDS".
void read_time_offset() {
  char text[128] = {};
  const int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  const ssize_t size = read(fd, text, sizeof text - 1);
  close(fd);
  const char* line = size > 0 ? strstr(text, "boottime") : nullptr;
  if (line == nullptr) return;
  char* after_seconds = nullptr;
  const long long seconds = strtoll(line + strlen("boottime"), &after_seconds, 10);
  const long long nanoseconds = strtoll(after_seconds, nullptr, 10);
  time_offset = static_cast<uint64_t>(seconds * 1'000'000'000 + nanoseconds);
}

void shift_to_host_time(weave_stream stream, const void* record, void* copy) {
  memcpy(copy, record, kSchema[stream].record_size);
  for (const SchemaField& field : kSchema[stream].fields) {
    if (field.kind != SchemaField::kTime) continue;
    uint64_t time = 0;
    memcpy(&time, static_cast<char*>(copy) + field.offset, sizeof time);
    if (time != 0) time -= time_offset;  // A time of 0 means unknown, and must stay 0.
    memcpy(static_cast<char*>(copy) + field.offset, &time, sizeof time);
  }
}

}  // namespace weave::emit
