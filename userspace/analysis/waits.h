// Tells what a sleeping thread was waiting for, from the kernel functions on its stack.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "analysis/cause.h"
#include "symbols/stacks.h"

namespace weave::analysis {

class WaitClassifier {
 public:
  struct Verdict {
    Cause cause = Cause::kUnknown;
    MissingData missing = MissingData::kNothing;
  };

  explicit WaitClassifier(const symbols::Stacks& stacks);

  // `sleeper` is the stack with which the thread went to sleep, and `waker` is the stack of
  // whatever woke it. Either may be kNoStack.
  Verdict classify(symbols::StackId sleeper, symbols::StackId waker);

  // Whether a thread that sleeps on a futex with this stack waits for Python's GIL.
  bool is_gil_wait(symbols::StackId sleeper);

  // A soft interrupt usually has nothing to do with the task that it runs on. The exception is a
  // send on the loopback device, where the sender delivers its own packet, and so is the true
  // waker.
  bool is_loopback_send(symbols::StackId soft_interrupt);

 private:
  // What a kernel function, or all the kernel functions of a stack, say about a wait.
  struct Clues {
    static constexpr uint8_t kNoRule = UINT8_MAX;

    uint8_t first_rule = kNoRule;  // The first row of kWaitRules that fits.
    bool has_names = false;
    bool in_network = false;
    bool in_poll = false;
    bool in_send = false;
    bool in_timer = false;

    void add(const Clues& other);
  };

  static Clues clues_of_function(const std::string& function);
  Clues clues_of_stack(symbols::StackId stack);
  Verdict classify_libc_call(symbols::StackId sleeper);

  const symbols::Stacks& stacks_;
  // Matching globs is slow, so each frame and each stack is looked at only once.
  std::vector<std::optional<Clues>> by_frame_, by_stack_;
  std::map<symbols::StackId, Verdict> libc_verdicts_;
  std::vector<std::optional<bool>> is_gil_wait_;  // By stack.
};

}  // namespace weave::analysis
