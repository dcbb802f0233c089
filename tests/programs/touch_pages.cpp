// Takes a known number of minor faults.
//
//   touch-pages N        on N pages of anonymous memory, freed and touched again in rounds
//   touch-pages N FILE   on the first N pages of FILE, mapped shared
#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

constexpr size_t kPage = 4096;
constexpr size_t kRound = 16384;

extern "C" __attribute__((noinline)) void touch_each_page(volatile char* memory, size_t pages) {
  for (size_t page = 0; page < pages; ++page) memory[page * kPage] = 1;
}

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const size_t pages = strtoul(argv[1], nullptr, 10);
  const size_t mapped = argc > 2 ? pages : kRound;
  const int fd = argc > 2 ? open(argv[2], O_RDWR) : -1;
  void* memory = mmap(nullptr, mapped * kPage, PROT_READ | PROT_WRITE,
                      argc > 2 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS, fd, 0);
  if (memory == MAP_FAILED) {
    perror("mmap");
    return 1;
  }
  madvise(memory, mapped * kPage, MADV_NOHUGEPAGE);
  for (size_t done = 0; done < pages; done += mapped) {
    touch_each_page(static_cast<char*>(memory), std::min(mapped, pages - done));
    madvise(memory, mapped * kPage, MADV_DONTNEED);
  }
}
