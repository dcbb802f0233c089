// Finds out what AMD's compute driver, KFD, lets a profiler count on this machine.
#pragma once

namespace weave::sources {

// Whether KFD has the profiler ioctl, with which one process turns counting on for the queues of
// other processes. Without it, only the job itself can count its SQ events.
bool kfd_has_profiler();

inline constexpr const char* kWhyNoSq =
    "this kernel's KFD lacks the profiler ioctl, so a daemon cannot see other processes' SQ "
    "events; 'perf weave record --gpu.metrics SQ_WAVES' counts them inside the program";

}  // namespace weave::sources
