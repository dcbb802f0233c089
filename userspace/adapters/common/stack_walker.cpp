#include "adapters/common/stack_walker.h"

#include <pthread.h>

#include <algorithm>

namespace weave::adapters {
namespace {

using Cfa = StepRule::Cfa;

// Arm may sign a return address in its upper bits.
#if defined(__aarch64__)
constexpr uintptr_t kAddressMask = (uintptr_t{1} << 48) - 1;
#else
constexpr uintptr_t kAddressMask = UINTPTR_MAX;
#endif

// The sanitizers must not check this read, because it is of another function's frame.
[[gnu::no_sanitize("address", "thread")]] uintptr_t word_at(uintptr_t address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<const uintptr_t*>(address);
}

// Steps from frame to frame within one stack, and leaves a trail.
class Stepper {
 public:
  Stepper(const Registers& start, uintptr_t stack_end, Trail& trail)
      : frame_(start), stack_end_(stack_end), trail_(trail) {}

  uintptr_t return_address() const { return frame_.ip & kAddressMask; }

  // Moves to the caller's frame. Returns false if the rule leads outside the stack.
  bool step(const StepRule& rule) {
    uintptr_t cfa = offset_by(rule.cfa == Cfa::kStackPointer ? frame_.sp : use_frame_pointer(),
                              rule.cfa_offset);
    if (rule.cfa == Cfa::kSavedNearFramePointer) {
      if (!read_onto_trail(cfa, cfa) || !restore_frame_pointer(frame_.fp)) return false;
    } else if (rule.frame_pointer_offset != 0) {
      if (!restore_frame_pointer(offset_by(cfa, rule.frame_pointer_offset))) return false;
    }
    if (cfa <= frame_.sp || !read_onto_trail(offset_by(cfa, rule.return_address_offset), frame_.ip))
      return false;
    frame_.sp = cfa;
    return true;
  }

 private:
  static uintptr_t offset_by(uintptr_t base, int32_t offset) {
    return base + static_cast<uintptr_t>(intptr_t{offset});
  }

  bool is_readable(uintptr_t address) const {
    return address >= frame_.sp && address <= stack_end_ - sizeof address &&
           address % sizeof address == 0;
  }

  bool read_onto_trail(uintptr_t address, uintptr_t& value) {
    if (!is_readable(address)) return false;
    value = word_at(address);
    trail_.words.push_back({.address = address, .value = value});
    return true;
  }

  bool restore_frame_pointer(uintptr_t address) {
    if (!is_readable(address)) return false;
    frame_.fp = word_at(address);
    frame_pointer_saved_at_ = address;
    return true;
  }

  // Most functions keep other data in that register, so it joins the trail only if a rule needs it.
  uintptr_t use_frame_pointer() {
    if (frame_pointer_saved_at_ == 0) {
      trail_.uses_frame_pointer = true;
    } else {
      trail_.words.push_back({.address = frame_pointer_saved_at_, .value = frame_.fp});
    }
    return frame_.fp;
  }

  Registers frame_;
  uintptr_t frame_pointer_saved_at_ = 0;
  uintptr_t stack_end_;
  Trail& trail_;
};

// For any thread but the main one, libc knows the stack without reading /proc.
OwnMap stack_of_thread() {
  pthread_attr_t attributes;
  if (pthread_getattr_np(pthread_self(), &attributes) != 0) return {};
  void* start = nullptr;
  size_t size = 0;
  pthread_attr_getstack(&attributes, &start, &size);
  pthread_attr_destroy(&attributes);
  return {.start = reinterpret_cast<uintptr_t>(start),
          .end = reinterpret_cast<uintptr_t>(start) + size};
}

}  // namespace

bool Trail::still_holds(const Registers& now) const {
  if (now.ip != start.ip || (uses_frame_pointer && now.fp != start.fp)) return false;
  return std::ranges::all_of(words,
                             [](const Word& word) { return word_at(word.address) == word.value; });
}

bool StackWalker::is_on_own_stack(uintptr_t stack_pointer) {
  if (stack_map_.end == 0) {
    stack_map_ = stack_of_thread();
    // Without /proc, the main thread's stack is unknown. This keeps us from asking again.
    if (stack_map_.end == 0) stack_map_ = {.start = 1, .end = 1};
  }
  return stack_map_.holds(stack_pointer);
}

const StepRule& StackWalker::rule_for(uintptr_t return_address) {
  const auto [entry, is_new] = rules_.try_emplace(return_address);
  if (is_new) entry->second = find_step_rule(return_address);
  return entry->second;
}

const CallStack& StackWalker::walk(const Registers& start, Trail& trail) {
  const uintptr_t stack_end =
      is_on_own_stack(start.sp) ? stack_map_.end : std::max(find_own_map(start.sp).end, start.sp);
  trail.start = start;
  trail.uses_frame_pointer = false;
  trail.words.clear();
  stack_.frames.clear();
  stack_.truncated = true;
  for (Stepper stepper(start, stack_end, trail); stack_.frames.size() < WEAVE_STACK_MAX;) {
    const StepRule& rule = rule_for(stack_.frames.emplace_back(stepper.return_address()));
    const bool is_outermost = rule.cfa == Cfa::kOutermost;
    if (!is_outermost && (rule.cfa == Cfa::kUnknown || !stepper.step(rule))) break;
    // Some runtimes end a stack with a return address of 0.
    if (is_outermost || stepper.return_address() == 0) {
      stack_.truncated = false;
      break;
    }
  }
  return stack_;
}

void StackWalker::forget_rules() {
  rules_.clear();
  forget_own_maps();
}

}  // namespace weave::adapters
