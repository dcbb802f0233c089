// Gives the calling thread's stack a small id, which an API call's record carries in place of the
// stack itself.
#pragma once

#include <cstdint>

namespace weave::adapters {

// Returns the id of the caller's stack, which is never 0. If the listener may not know that id yet,
// this first sends the stack's definition. `now` is the present time. It does not change errno.
uint32_t current_stack_id(uint64_t now);

}  // namespace weave::adapters
