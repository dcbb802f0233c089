// Two processes pass a byte back and forth over pipes, on one CPU. It prints the seconds they took.
//   ping-pong ROUND_TRIPS
#define _GNU_SOURCE  // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char** argv) {
  int there[2];
  int back[2];
  if (argc != 2 || pipe(there) != 0 || pipe(back) != 0) return 2;
  const long round_trips = strtol(argv[1], NULL, 10);
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  CPU_SET(sched_getcpu(), &cpus);
  sched_setaffinity(0, sizeof cpus, &cpus);

  char byte = 0;
  if (fork() == 0) {
    close(there[1]);
    while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1) continue;
    return 0;
  }
  const double start = now();
  for (long i = 0; i < round_trips; ++i) {
    if (write(there[1], &byte, 1) != 1 || read(back[0], &byte, 1) != 1) return 1;
  }
  printf("%f\n", now() - start);
  close(there[1]);
  wait(NULL);
  return 0;
}
