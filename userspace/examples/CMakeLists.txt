may_include()

if(OpenCL_FOUND)
  add_executable(weave-example-opencl opencl_gemm.cpp)
  target_link_libraries(weave-example-opencl PRIVATE opencl_headers OpenCL::OpenCL)
  add_executable(weave-example-training opencl_training.cpp)
  target_link_libraries(weave-example-training PRIVATE opencl_headers OpenCL::OpenCL)
endif()

# Further arguments go to the vendor's compiler.
function(add_gpu_example runtime compiler)
  set(program ${PROJECT_BINARY_DIR}/bin/weave-example-${runtime})
  add_custom_command(OUTPUT ${program} DEPENDS gpu_gemm.cu gemm.h
    COMMAND ${compiler} -std=c++17 -O2 ${ARGN} ${CMAKE_CURRENT_SOURCE_DIR}/gpu_gemm.cu -o ${program})
  add_custom_target(example-${runtime} ALL DEPENDS ${program})
endfunction()

# hipcc compiles for the GPU that it finds in this machine, so it fails where there is none.
if(WITH_ROCM AND HIPCC AND EXISTS /dev/kfd)
  add_gpu_example(hip ${HIPCC} -x hip)
endif()
if(WITH_CUDA)
  add_executable(weave-check-cuda cuda_check.cpp)
  target_link_libraries(weave-check-cuda PRIVATE cuda_headers)
endif()
# A driver cannot compile the PTX of a newer toolkit, so the example is built for the GPU itself.
if(WITH_CUDA AND NVCC)
  set(architecture)
  if(EXISTS /dev/nvidiactl)
    set(architecture -arch=native)
  endif()
  add_gpu_example(cuda ${NVCC} -ccbin ${CMAKE_CXX_COMPILER} ${architecture})
endif()
