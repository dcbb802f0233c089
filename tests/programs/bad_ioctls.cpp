// Sends seeded, malformed requests to our two devices, and prints how often each errno came.
// Most are a valid request with a few bytes changed, since noise alone fails the first check.
// Usage: bad-ioctls COUNT SEED
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <map>
#include <random>
#include <span>

#include "uapi/weave_emit.h"
#include "uapi/weave_provide.h"

namespace {

constexpr size_t kPage = 4096, kArea = 4 * kPage;
constexpr unsigned long kRequests[] = {
    WEAVE_IOC_V1_DISPATCH, WEAVE_IOC_V1_HSA_API, WEAVE_IOC_V1_HIP_API, WEAVE_IOC_V1_BATCH,
    WEAVE_IOC_V1_ENABLED,  WEAVE_IOC_V1_VERSION, WEAVE_IOC_EMIT,       WEAVE_IOC_EMIT,
    WEAVE_IOC_DECLARE,     WEAVE_IOC_PUSH,       WEAVE_IOC_PUSH,       WEAVE_IOC_WANTED};

class Sender {
 public:
  // An inaccessible page follows the area, so a request that runs past its end gets EFAULT.
  explicit Sender(uint64_t seed)
      : random_(seed),
        area_(static_cast<char*>(mmap(nullptr, kArea + kPage, PROT_READ | PROT_WRITE,
                                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
    mprotect(area_ + kArea, kPage, PROT_NONE);
  }

  int send() {
    const unsigned long request = kRequests[below(std::size(kRequests))];
    const bool provides = _IOC_NR(request) >= _IOC_NR(WEAVE_IOC_DECLARE);
    if (provider_ < 0 || (request == WEAVE_IOC_DECLARE && below(8) == 0)) {
      close(provider_);
      provider_ = open("/dev/" WEAVE_PROVIDE_DEVICE, O_RDWR);
    }
    const void* argument = request == WEAVE_IOC_DECLARE ? declaration()
                           : request == WEAVE_IOC_PUSH  ? readings()
                           : _IOC_SIZE(request) == sizeof(weave_batch)
                               ? batch()
                               : place(area_, below(2) * kPage + _IOC_SIZE(request));
    const unsigned long sent = below(50) == 0 ? request ^ 1UL << below(30) : request;
    const int fd = provides == (below(50) != 0) ? provider_ : emitter_;
    return ioctl(fd, sent, below(50) == 0 ? reinterpret_cast<const void*>(extreme()) : argument) ==
                   0
               ? 0
               : errno;
  }

 private:
  uint64_t below(uint64_t limit) { return random_() % limit; }

  uint64_t extreme() {
    const uint64_t values[] = {0,
                               1,
                               UINT64_MAX,
                               INT64_MAX,
                               INT32_MAX,
                               4097,
                               0xffff888000000000,
                               random_(),
                               reinterpret_cast<uintptr_t>(area_ + kArea - below(64))};
    return values[below(std::size(values))];
  }

  // Copies a valid request to `offset` bytes before the area's end, and changes a few of its bytes.
  char* place(const void* data, size_t size, size_t offset = 0) {
    char* at = area_ + kArea - offset - size;
    memmove(at, data, size);
    for (uint64_t changes = below(3); changes > 0; --changes) {
      const uint64_t value = extreme(), start = below(size) & ~uint64_t{below(2) * 3};
      memcpy(at + start, &value, std::min<size_t>(size - start, 1 << below(4)));
    }
    return at;
  }
  template <class T>
  uintptr_t table(const T& value, size_t offset) {
    return reinterpret_cast<uintptr_t>(place(&value, sizeof value, offset));
  }

  const void* batch() {
    char records[1200];
    memset(records, below(2) == 0 ? 0 : static_cast<int>(below(256)), sizeof records);
    const weave_batch request = {static_cast<uint32_t>(below(WEAVE_NR_STREAMS + 1)),
                                 static_cast<uint32_t>(below(4)), table(records, 0)};
    return place(&request, sizeof request, kPage);
  }

  const void* declaration() {
    const weave_device_decl devices[2] = {{"dev0"}, {"dev1"}};
    const weave_counter_decl counters[2] = {{0, 0, 0, 0, 0, {3}, "zero", "", 0},
                                            {1, 1, 1, -3, 0, {}, "one", "W", 2}};
    const weave_pmu_decl request = {
        "weave_noise",      "devices",        0,     100, 2, 2, 1, 0, table(devices, kPage),
        table(counters, 0), {{"part", 8, 4}}, {0, 2}};
    return place(&request, sizeof request, 2 * kPage);
  }

  const void* readings() {
    const weave_reading two[2] = {{extreme(), extreme(), 0, 0, static_cast<uint16_t>(below(2)), 0},
                                  {extreme(), extreme(), 0, 1, 1, static_cast<uint16_t>(below(2))}};
    const weave_push request = {2, 0, table(two, 0)};
    return place(&request, sizeof request, kPage);
  }

  std::mt19937_64 random_;
  char* area_;
  int emitter_ = open("/dev/" WEAVE_EMIT_DEVICE, O_RDWR), provider_ = -1;
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  Sender sender(strtoull(argv[2], nullptr, 10));
  std::map<int, uint64_t> answers;
  for (uint64_t left = strtoull(argv[1], nullptr, 10); left > 0; --left) ++answers[sender.send()];
  for (const auto& [error, count] : answers)
    printf("%s %lu\n", error == 0 ? "OK" : strerrorname_np(error), count);
}
