// Compares the adapters' unwinder with glibc's backtrace(), which uses libgcc's.
#include "adapters/common/stack_walker.h"

#include <alloca.h>
#include <execinfo.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <functional>
#include <thread>

namespace weave::adapters {
namespace {

// A frame whose function does more after the call cannot be removed by the compiler.
#define KEEP_FRAME asm volatile("" : : "i"(__LINE__) : "memory")

[[gnu::noinline]] void expect_same_as_glibc() {
  void* addresses[2000];
  const int count = backtrace(addresses, std::size(addresses));
  const Registers start = callers_registers();
  // glibc's list also has this function's frame, and perhaps a sanitizer's.
  std::vector<uint64_t> expected;
  for (void* address : std::span(addresses, static_cast<size_t>(count))) {
    if (!expected.empty() || reinterpret_cast<uint64_t>(address) == start.ip)
      expected.push_back(reinterpret_cast<uint64_t>(address));
  }
  StackWalker walker;
  Trail trail;
  const CallStack& stack = walker.walk(start, trail);
  EXPECT_EQ(stack.frames, expected);
  EXPECT_FALSE(stack.truncated);
  EXPECT_TRUE(trail.still_holds(start));
}

[[gnu::noinline]] void descend(int levels, const std::function<void()>& at_bottom) {
  if (levels == 0) {
    at_bottom();
  } else {
    descend(levels - 1, at_bottom);
  }
  KEEP_FRAME;
}

TEST(StackWalker, DeepRecursion) { descend(300, expect_same_as_glibc); }

TEST(StackWalker, AnotherThread) { std::thread(descend, 5, expect_same_as_glibc).join(); }

TEST(StackWalker, FramesOfVariableSizeAndStricterAlignment) {
  descend(1, [] {
    alignas(256) char aligned[256];
    void* variable = alloca(static_cast<size_t>(getpid() % 64 + 1));
    asm volatile("" : : "r"(aligned), "r"(variable) : "memory");
    expect_same_as_glibc();
    KEEP_FRAME;
  });
}

TEST(StackWalker, ThroughTheCLibrary) {
  int pair[] = {2, 1};
  qsort(pair, 2, sizeof(int), [](const void* /*left*/, const void* /*right*/) {
    expect_same_as_glibc();
    return 0;
  });
}

Trail remembered;

// Returns whether the trail of the previous call still holds, and then makes a new one.
[[gnu::noinline]] bool is_same_stack_as_before() {
  const Registers start = callers_registers();
  const bool holds = remembered.start.sp == start.sp && remembered.still_holds(start);
  StackWalker().walk(start, remembered);
  return holds;
}

[[gnu::noinline]] bool shared_callee() {
  const bool is_same = is_same_stack_as_before();
  KEEP_FRAME;
  return is_same;
}

TEST(StackWalker, ATrailTellsApartTwoCallersAtOneDepth) {
  std::vector<bool> answers;
  // The count is hidden from the compiler, so that it keeps one call site for the loop.
  const volatile int rounds = 3;
  answers.reserve(rounds + 1);
  for (int i = 0; i < rounds; ++i) answers.push_back(shared_callee());
  answers.push_back(shared_callee());
  EXPECT_EQ(answers, (std::vector{false, true, true, false}));
}

TEST(StackWalker, AStackOverTheLimitIsMarked) {
  descend(
      WEAVE_STACK_MAX + 10, []() __attribute__((noinline)) {
        Trail trail;
        const CallStack stack = StackWalker().walk(callers_registers(), trail);
        EXPECT_EQ(stack.frames.size(), WEAVE_STACK_MAX);
        EXPECT_TRUE(stack.truncated);
      });
}

}  // namespace
}  // namespace weave::adapters
