// The ranges of NVTX and roctx, whose names do not outlive the call that begins them.
#pragma once

#include <cstdint>

namespace weave::adapters {

// On the calling thread's stack for that domain.
void push_range(const void* domain, const char* name);
void pop_range(const void* domain);

// These may end on any thread.
void start_range(uint64_t id, const char* name);
void end_range(uint64_t id);

}  // namespace weave::adapters
