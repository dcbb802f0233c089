folder_library(MAY_INCLUDE base/clock.h base/old_glibc.h base/schema.h base/stack_records.h cpython emit
  SUBFOLDERS common LINK Threads::Threads)

if(OpenCL_FOUND)
  add_adapter(weave-opencl opencl ${plugin_folder} opencl_headers)
endif()
if(WITH_ROCM)
  add_rocm_adapter(weave-rocm ${plugin_folder} rocm_sdk)
endif()
if(WITH_CUDA)
  add_adapter(weave-cuda cuda ${plugin_folder} cuda_headers ${CMAKE_DL_LIBS})
endif()
