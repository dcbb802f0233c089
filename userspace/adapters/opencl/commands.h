// Follows each enqueued command to its end, and sends its device times.
#pragma once

#include "adapters/opencl/target.h"
#include "emit/adapter_api.h"

namespace weave::opencl {

// Sets up for exit() and fork(). Call once.
void start_following_commands();

weave_dispatch_record describe_kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global,
                                      const size_t* local);
weave_dispatch_record describe_native_kernel();

// Takes no reference to the event, so the program sees its own counts.
void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_dispatch_record& kernel);
void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_copy_record& copy);

// These stand in for the OpenCL calls. The last release flushes, as a worker may _exit() next.
cl_int retain_command_queue(cl_command_queue handle);
cl_int release_command_queue(cl_command_queue handle);

}  // namespace weave::opencl
