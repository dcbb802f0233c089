// Unwinds the calling thread's own stack, quickly enough to do so at every launch.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "adapters/common/frame_rules.h"
#include "adapters/common/own_maps.h"
#include "base/stack_records.h"

namespace weave::adapters {

// The stack pointer, the frame pointer and the return address, as they are in one frame.
struct Registers {
  uintptr_t sp, fp, ip;
};

// Returns the registers of whoever called the function that this is used in, which must not be
// inlined itself. Asking for the frame's address makes that function keep a frame pointer. It
// points to the caller's, on both x86 and Arm.
[[gnu::always_inline]] inline Registers callers_registers() {
  return {.sp = reinterpret_cast<uintptr_t>(__builtin_dwarf_cfa()),
          .fp = *static_cast<const uintptr_t*>(__builtin_frame_address(0)),
          .ip = reinterpret_cast<uintptr_t>(__builtin_return_address(0))};
}

// Everything that decided the result of one walk. Another walk from the same stack pointer would
// have the same result if all of that is unchanged. To check it is several times faster than to
// walk, because no read has to wait for the one before.
struct Trail {
  struct Word {
    uintptr_t address;
    uintptr_t value;
  };

  bool still_holds(const Registers& now) const;

  Registers start{};
  bool uses_frame_pointer = false;  // That of `start`.
  std::vector<Word> words;
};

// A walker belongs to one thread. It takes no lock and makes no system call, except for an address
// that it has not met before. It reads only the stack's own memory, so a wrong rule gives a
// truncated stack and never a crash.
class StackWalker {
 public:
  // Walks outwards from a frame of the calling thread. The result is valid until the next walk.
  const CallStack& walk(const Registers& start, Trail& trail);

  // Any other stack, such as a coroutine's, may have been unmapped since a trail on it was made.
  bool is_on_own_stack(uintptr_t stack_pointer);

  // Call this once a library has been unloaded, since another may now lie at its addresses.
  void forget_rules();

 private:
  const StepRule& rule_for(uintptr_t return_address);

  CallStack stack_;
  std::unordered_map<uintptr_t, StepRule> rules_;  // By return address.
  OwnMap stack_map_;
};

}  // namespace weave::adapters
