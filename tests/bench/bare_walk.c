/* The floor for any reader: maps a perf.data and counts its samples, looking at nothing else. */
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const int fd = open(argv[1], O_RDONLY);
  const char* file = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_READ, MAP_PRIVATE, fd, 0);
  if (file == MAP_FAILED) return 1;

  const uint64_t* header = (const uint64_t*)file;
  unsigned long samples = 0;
  for (const char *at = file + header[5], *end = at + header[6]; at < end;) {
    const struct perf_event_header* record = (const struct perf_event_header*)at;
    samples += record->type == PERF_RECORD_SAMPLE;
    at += record->size;
  }
  printf("%lu\n", samples);
  return 0;
}
