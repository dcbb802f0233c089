// Launches one kernel at a steady rate. Usage: PROGRAM RATE SECONDS
//
// Once a second, it prints how many launches it has made.
#include "runtime.h"

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const uint64_t rate = strtoul(argv[1], nullptr, 10), seconds = strtoul(argv[2], nullptr, 10);
  fake::start();
  const uint64_t start = fake::now();
  for (uint64_t i = 1; i <= rate * seconds; ++i) {
    if (start + i * 1'000'000'000 / rate > fake::now()) usleep(1000);
    fake::launch(0, "tick", 1);
    if (i % rate != 0) continue;
    printf("%lu\n", i);
    fflush(stdout);
  }
}
