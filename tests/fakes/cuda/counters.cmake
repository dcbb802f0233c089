# What the tests of NVIDIA's counters need, beside the stand-in for CUPTI.
add_library(fake-nvml SHARED nvml.cpp)
set_target_properties(fake-nvml PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY ${cuda})

foreach(library old_cupti nvperf_host nvperf_target)
  add_library(fake-${library} SHARED old_cupti.cpp)
  set_target_properties(fake-${library} PROPERTIES OUTPUT_NAME ${library} LIBRARY_OUTPUT_DIRECTORY ${cuda})
  add_dependencies(fake-cupti-13 fake-${library})
endforeach()
set_target_properties(fake-old_cupti PROPERTIES SOVERSION 12)

add_executable(gpu-user ../../programs/gpu_user.cpp)
target_link_libraries(gpu-user PRIVATE weave_adapters)

# This has the newest headers, and the tests run it on older libraries too.
list(TRANSFORM cupti_metric_sources PREPEND ${PROJECT_SOURCE_DIR}/userspace/ OUTPUT_VARIABLE sources)
add_executable(pm-metrics ../../programs/pm_metrics.cpp ${sources})
use_precompiled_header(pm-metrics COLD)
target_link_libraries(pm-metrics PRIVATE cuda13_headers weave_catalog)
