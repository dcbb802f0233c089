// Works out how to step from a frame of this process to its caller's, from the .eh_frame section
// that compilers write for exceptions. It needs no frame pointers.
//
// libgcc's unwinder interprets that section anew for each frame, which takes longer than a launch
// does, and it stops at Python's trampolines. So we reduce what the section says about one return
// address to a few numbers, which the caller keeps.
#pragma once

#include <cstdint>

namespace weave::adapters {

// The canonical frame address (CFA) is the value that the stack pointer had just before the call.
struct StepRule {
  enum class Cfa : uint8_t {
    kUnknown,    // We cannot step out of this frame.
    kOutermost,  // This is the thread's first function, which has no caller.
    kStackPointer,
    kFramePointer,
    // The function has realigned its stack. It saved the CFA at an offset from its frame pointer,
    // and its caller's frame pointer at the frame pointer itself.
    kSavedNearFramePointer,
  };

  Cfa cfa = Cfa::kUnknown;
  int32_t cfa_offset = 0;
  // Where these two are saved, counted from the CFA. With 0, the register has not been saved.
  int32_t return_address_offset = 0;
  int32_t frame_pointer_offset = 0;
};

// Returns the rule of the frame to which a call will return at this address.
StepRule find_step_rule(uintptr_t return_address);

}  // namespace weave::adapters
