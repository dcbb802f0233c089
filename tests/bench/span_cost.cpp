// Prints the ns that a span costs in each of the ways named, taking turns, as the median burst.
//   span-cost (empty | idle | weave | uprobe | lttng | user_events)... COUNT
//   span-cost site | register
#include <dlfcn.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <string>
#include <vector>

#include "emit/adapter_api.h"
#include "emit/weave.h"

#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "bench/lttng_span.h"
#endif

namespace {

using weave::now_ns;

constexpr int kBursts = 21;

template <class Body>
double time_each(long count, Body body) {
  const uint64_t start = now_ns();
  for (long i = 0; i < count; ++i) {
    body();
    asm volatile("" ::: "memory");
  }
  return static_cast<double>(now_ns() - start) / static_cast<double>(count);
}

// Every way takes the same two times, and has the same fields.
template <class Send>
double time_spans(long count, Send send) {
  weave_api_record record{};
  weave::set_text(record.operation_name, "clEnqueueNDRangeKernel");
  return time_each(count, [&] {
    ++record.correlation_id;
    record.start_ts = now_ns();
    record.end_ts = now_ns();
    send(record);
  });
}

void site(const void* record) { asm volatile("nop" : : "r"(record) : "memory"); }
void (*volatile bare_site)(const void*) = site;

// The record is written just as it lies in memory, which is the least that user_events can be asked
// to do.
struct RawUserEvent {
  RawUserEvent() {
    struct __attribute__((packed)) {
      uint32_t size = 28;
      uint8_t bit = 0, width = 4;
      uint16_t flags = 0;
      const void* address;
      const char* definition =
          "bench_raw u32 kind; u32 operation; u64 correlation_id; u64 start_ts; u64 end_ts; "
          "u32 thread_id; char[64] operation_name; u32 flags";
      uint32_t index = 0;
    } request;
    request.address = &enabled;
    if (ioctl(fd, _IOWR('*', 0, void*), &request) != 0) exit(1);
    index = request.index;
  }

  void send(const weave_api_record& record) const {
    char buffer[sizeof index + sizeof record];
    memcpy(buffer, &index, sizeof index);
    memcpy(buffer + sizeof index, &record, sizeof record);
    if (write(fd, buffer, sizeof buffer) < 0) exit(1);
  }

  int fd = open("/sys/kernel/tracing/user_events_data", O_RDWR);
  uint32_t enabled = 0, index = 0;
};

double time_way(const std::string& way, long count) {
  using Record = const weave_api_record&;
  if (way == "empty") return time_each(count, [] {});
  if (way == "idle") return time_each(count, [] { const weave::Range range("step"); });
  if (way == "weave")
    return time_spans(count, [](Record r) { weave_emit(WEAVE_STREAM_API, &r, 1); });
  if (way == "uprobe") return time_spans(count, [](Record r) { bare_site(&r); });
  if (way == "user_events") {
    static const RawUserEvent event;
    return time_spans(count, [](Record r) { event.send(r); });
  }
#ifdef WITH_LTTNG
  if (way == "lttng")
    return time_spans(count, [](Record r) { lttng_ust_tracepoint(bench, span, &r); });
#endif
  exit(2);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == std::string("site")) {
    Dl_info info{};
    dladdr(reinterpret_cast<void*>(site), &info);
    printf("%#tx\n", reinterpret_cast<char*>(site) - static_cast<char*>(info.dli_fbase));
    return 0;
  }
  if (argc == 2 && argv[1] == std::string("register")) {
    const RawUserEvent event;
    return puts("registered") < 0 || fflush(stdout) != 0 || getchar() != EOF ? 1 : 0;
  }
  if (argc < 3) return 2;
  std::map<std::string, std::vector<double>> times;
  for (int burst = 0; burst < kBursts; ++burst) {
    for (int way = 1; way < argc - 1; ++way) {
      times[argv[way]].push_back(time_way(argv[way], strtol(argv[argc - 1], nullptr, 10)));
      usleep(50'000);  // For the recorder to catch up.
    }
  }
  for (auto& [way, all] : times) {
    std::ranges::sort(all);
    printf("%s %f\n", way.c_str(), all[kBursts / 2]);
  }
  return 0;
}
