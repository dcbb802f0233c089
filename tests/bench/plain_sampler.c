/* The usual way to sample a host: at 100 Hz, open and parse each file. Prints its share of a core.
 * Usage: plain-sampler SECONDS PID... */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static unsigned long long sum;

static void parse(const char* path) {
  char line[4096];
  FILE* file = fopen(path, "r");
  if (!file) return;
  while (fgets(line, sizeof line, file)) {
    for (char* at = line; *at;) {
      if (*at >= '0' && *at <= '9') {
        sum += strtoull(at, &at, 10);
      } else {
        ++at;
      }
    }
  }
  fclose(file);
}

int main(int argc, char** argv) {
  static const char* const host[] = {"stat",         "meminfo",         "net/dev",    "diskstats",
                                     "pressure/cpu", "pressure/memory", "pressure/io"};
  static const char* const own[] = {"stat", "statm", "io"};
  const long ticks = argc > 1 ? 100 * strtol(argv[1], NULL, 10) : 100;
  char path[64];
  struct timespec next;
  clock_gettime(CLOCK_MONOTONIC, &next);
  for (long tick = 0; tick < ticks; ++tick) {
    for (size_t i = 0; i < sizeof host / sizeof *host; ++i) {
      snprintf(path, sizeof path, "/proc/%s", host[i]);
      parse(path);
    }
    for (int i = 3 * 2; i < 3 * argc; ++i) {
      snprintf(path, sizeof path, "/proc/%s/%s", argv[i / 3], own[i % 3]);
      parse(path);
    }
    next.tv_nsec += 10000000;
    next.tv_sec += next.tv_nsec / 1000000000;
    next.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &next, NULL);
  }
  printf("%f\n", (double)clock() / CLOCKS_PER_SEC * 100 / (double)ticks);
  return sum == 0;
}
