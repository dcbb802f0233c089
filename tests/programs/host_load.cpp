// Makes load on the host, in amounts that the kernel's own counters can confirm.
//   host-load children N | spin SECONDS | direct FILE MEBIBYTES
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <string_view>
#include <thread>

namespace {

// Starts short-lived children, and prints their pids.
int children(long count) {
  for (; count > 0; --count) {
    const pid_t child = fork();
    if (child == 0) _exit(0);
    waitpid(child, nullptr, 0);
    printf("%d\n", child);
    fflush(stdout);
  }
  return 0;
}

// Prints its pid and its CPU seconds. One of its threads ends early.
int spin(double seconds) {
  const auto until = [](double total) {
    while (static_cast<double>(clock()) < total * CLOCKS_PER_SEC) continue;
  };
  std::thread(until, seconds / 2).join();
  until(seconds);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  printf("%d %f\n", getpid(),
         static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
             static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6);
  return 0;
}

// Prints its pid, and stays for long enough to be seen in /proc.
int direct(const char* path, long mebibytes) {
  alignas(4096) static char block[1 << 20];
  const int fd = open(path, O_WRONLY | O_CREAT | O_DIRECT, 0600);
  for (; mebibytes > 0; --mebibytes) {
    if (write(fd, block, sizeof block) != sizeof block) return 1;
  }
  printf("%d\n", getpid());
  return usleep(300'000);
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view mode = argc > 2 ? argv[1] : "";
  if (mode == "children") return children(strtol(argv[2], nullptr, 10));
  if (mode == "spin") return spin(strtod(argv[2], nullptr));
  if (mode == "direct" && argc == 4) return direct(argv[2], strtol(argv[3], nullptr, 10));
  return 2;
}
