// Who an OpenCL device is, in terms that hold across processes.
#pragma once

#include "adapters/opencl/target.h"
#include "emit/adapter_api.h"

namespace weave::opencl {

// The whole device that `device` is, or is a part of.
cl_device_id root_device(cl_device_id device);

// agent_id is the device's place in its platform.
weave_device_record describe_device(cl_device_id device);

}  // namespace weave::opencl
