#include "emit/pack.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

namespace weave::emit {
namespace {

template <class Record>
size_t pack_as(const void* from, uint64_t emit_ts, char* out) {
  constexpr auto& kFields = FieldsOf<Record>::kAll;
  size_t end = sizeof emit_ts;
#pragma GCC unroll 32
  for (const SchemaField& field : kFields) end += packed_size(field);

  memcpy(out, &emit_ts, sizeof emit_ts);
  size_t at = sizeof emit_ts;
#pragma GCC unroll 32
  for (const SchemaField& field : kFields) {
    const char* value = static_cast<const char*>(from) + field.offset;
    const size_t next = at + packed_size(field);
    if (field.kind == SchemaField::kText) {
      const size_t length = strnlen(value, field.size - 1);
      const auto location = static_cast<uint32_t>((length + 1) << 16 | (end - next));
      memcpy(out + at, &location, sizeof location);
      memcpy(out + end, value, length);
      out[end + length] = '\0';
      end += length + 1;
    } else {
      memcpy(out + at, value, field.size);
    }
    at = next;
  }
  return end;
}

#define PACKER(id, system, event, record) pack_as<weave_##record##_record>,
constexpr size_t (*kPackers[])(const void*, uint64_t, char*) = {WEAVE_STREAMS(PACKER)};

}  // namespace

uint64_t time_offset = 0;

void read_time_offset() {
  char text[128] = {};
  const int fd = open("/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
  if (fd < 0) return;
  const ssize_t got = read(fd, text, sizeof text - 1);
  close(fd);
  char* at = got > 0 ? strstr(text, "boottime") : nullptr;
  if (at == nullptr) return;
  const long long seconds = strtoll(at + strlen("boottime"), &at, 10);
  time_offset = static_cast<uint64_t>(seconds * 1'000'000'000 + strtoll(at, nullptr, 10));
}

void shift_to_host_time(weave_stream stream, const void* record, void* copy) {
  memcpy(copy, record, kSchema[stream].record_size);
  for (const SchemaField& field : kSchema[stream].fields) {
    if (field.kind != SchemaField::kTime) continue;
    uint64_t time = 0;
    memcpy(&time, static_cast<char*>(copy) + field.offset, sizeof time);
    if (time != 0) time -= time_offset;
    memcpy(static_cast<char*>(copy) + field.offset, &time, sizeof time);
  }
}

size_t pack(weave_stream stream, const void* record, uint64_t emit_ts, char* out) {
  return kPackers[stream](record, emit_ts, out);
}

}  // namespace weave::emit
