// Spends three quarters of its time in planted::heavy, and the rest in planted::light in a child.
#include <sys/wait.h>
#include <unistd.h>

namespace planted {

volatile unsigned long sink;
constexpr unsigned long kRounds = 100'000'000;

__attribute__((noinline)) void heavy() {
  for (unsigned long i = 0; i < 3 * kRounds; ++i) sink = sink + i;
}

__attribute__((noinline)) void light() {
  for (unsigned long i = 0; i < kRounds; ++i) sink = sink + i;
}

}  // namespace planted

int main() {
  planted::heavy();
  if (fork() == 0) planted::light();
  wait(nullptr);
}
