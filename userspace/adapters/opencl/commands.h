// Follows each kernel and copy that the program enqueues. When the command completes, a callback
// reads its times on the device and sends its record.
#pragma once

#include "adapters/opencl/target.h"
#include "emit/adapter_api.h"

namespace weave::opencl {

// Call this once, before any other function here.
void start_following_commands();

// These start a kernel's record with its name and its sizes. follow() fills in the rest.
weave_dispatch_record describe_kernel(cl_kernel kernel, cl_uint dimensions, const size_t* global,
                                      const size_t* local);
weave_dispatch_record describe_native_kernel();

// These set a callback on the command's event. `call` is the API call that enqueued the command.
// They do not retain the event, so a program that reads its reference count sees no difference.
void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_dispatch_record& kernel);
void follow(cl_command_queue queue, cl_event event, const weave_api_record& call,
            const weave_copy_record& copy);

// These replace the OpenCL calls of the same names. Finishing a queue and releasing it for the last
// time flush the records, because the process may call _exit() or exec() next.
cl_int finish(cl_command_queue handle);
cl_int release_kernel(cl_kernel kernel);
cl_int retain_command_queue(cl_command_queue handle);
cl_int release_command_queue(cl_command_queue handle);

}  // namespace weave::opencl
