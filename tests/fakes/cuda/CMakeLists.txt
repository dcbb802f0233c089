if(NOT CUDA12_ROOT OR NOT CUDA13_ROOT)
  return()
endif()
add_cuda_headers(cuda12_headers ${CUDA12_ROOT}/include)
add_cuda_headers(cuda13_headers ${CUDA13_ROOT}/include)

# The adapter and the counter source must compile against the headers of both releases.
foreach(major 12 13)
  set(folder ${CMAKE_CURRENT_BINARY_DIR}/built-for-${major})
  if(NOT CUPTI_INCLUDE STREQUAL ${CUDA${major}_ROOT}/include)
    add_adapter(weave-cuda-${major} cuda ${folder} cuda${major}_headers)
    add_cuda_source_plugin(weave-source-cuda-${major} ${folder} cuda${major}_headers)
  endif()
endforeach()

# The stand-ins have the real libraries' names and ABI, so the plugins that ship run on them.
set(cuda ${CMAKE_CURRENT_BINARY_DIR})
function(add_stand_in target name major folder)
  add_library(${target} SHARED ${ARGN})
  use_precompiled_header(${target} COLD)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME ${name} SOVERSION ${major} LIBRARY_OUTPUT_DIRECTORY ${folder})
endfunction()

add_stand_in(fake-driver cuda 1 ${cuda} driver.cpp driver_work.cpp)
target_link_libraries(fake-driver PRIVATE cuda12_headers)
foreach(plugin source-cuda.so source-nvml.so)
  file(CREATE_LINK ../../../lib/perf-weave/${plugin} ${cuda}/${plugin} SYMBOLIC)
endforeach()

# CUDA 13 is where the loader finds it, and CUDA 12 is laid out as in Python's wheels.
add_stand_in(fake-cupti-13 cupti 13 ${cuda} tracing.cpp activity.cpp sampling.cpp)
add_stand_in(fake-cudart-13 cudart 13 ${cuda} cudart.cpp)
add_stand_in(fake-cupti-12 cupti 12 ${cuda}/wheels/cuda_cupti/lib tracing.cpp activity.cpp)
add_stand_in(fake-cudart-12 cudart 12 ${cuda}/wheels/cuda_runtime/lib cudart.cpp)
foreach(major 12 13)
  target_link_libraries(fake-cupti-${major} PRIVATE cuda${major}_headers fake-driver)
  target_link_libraries(fake-cudart-${major} PUBLIC cuda${major}_headers fake-driver)
  add_executable(torch-shaped-${major} torch_shaped.cpp)
  use_precompiled_header(torch-shaped-${major} COLD)
  target_link_libraries(torch-shaped-${major} PRIVATE fake-cudart-${major} fake-cupti-${major})
endforeach()

# These two bring no CUPTI.
add_executable(cuda-shaped ../gpu_shaped.cpp shaped.cpp)
target_link_libraries(cuda-shaped PRIVATE fake-cudart-13)
target_compile_options(cuda-shaped PRIVATE -fno-optimize-sibling-calls)  # Tests look at its stacks.
add_executable(cuda-shaped-12 ../gpu_shaped.cpp shaped.cpp)
target_link_libraries(cuda-shaped-12 PRIVATE fake-cudart-12)

set(adapter ${PROJECT_SOURCE_DIR}/userspace/adapters/cuda)
add_executable(cuda-call-kinds ../../programs/cuda_call_kinds.cpp
  ${adapter}/call_kinds.cpp ${adapter}/cupti_library.cpp)
target_link_libraries(cuda-call-kinds PRIVATE cuda12_headers)

add_executable(nvtx-user ../../programs/nvtx_user.cpp)
target_link_libraries(nvtx-user PRIVATE cuda13_headers)

include(counters.cmake)
