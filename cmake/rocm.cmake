# Finds ROCm, and builds the ROCm adapter and counter source against it.

set(rocm_roots $ENV{ROCM_PATH} /opt/rocm)
find_path(ROCM_INCLUDE rocprofiler-sdk/counter_config.h HINTS ${rocm_roots} PATH_SUFFIXES include)
find_library(ROCM_SDK rocprofiler-sdk HINTS ${rocm_roots} PATH_SUFFIXES lib)
find_library(ROCM_HSA hsa-runtime64 HINTS ${rocm_roots} PATH_SUFFIXES lib)
find_program(HIPCC hipcc HINTS ${rocm_roots} PATH_SUFFIXES bin)
if(ROCM_INCLUDE AND ROCM_SDK AND ROCM_HSA)
  set(WITH_ROCM ON)
  add_library(rocm_sdk INTERFACE)
  target_include_directories(rocm_sdk SYSTEM INTERFACE ${ROCM_INCLUDE})
  target_compile_definitions(rocm_sdk INTERFACE __HIP_PLATFORM_AMD__)
  target_link_libraries(rocm_sdk INTERFACE ${ROCM_SDK} ${ROCM_HSA})
endif()
report_found(WITH_ROCM "rocprofiler-sdk of ROCm 7" "the ROCm adapter and counters")

# In both functions, `sdk` is a target with the SDK's headers and with its library and HSA's.

# Builds the adapter, and beside it its loader as TARGET-loader. Neither links to ROCm.
function(add_rocm_adapter target output_folder sdk)
  add_adapter(${target} rocm ${output_folder})
  target_include_directories(${target} SYSTEM PRIVATE
    $<TARGET_PROPERTY:${sdk},INTERFACE_INCLUDE_DIRECTORIES>)
  target_compile_definitions(${target} PRIVATE $<TARGET_PROPERTY:${sdk},INTERFACE_COMPILE_DEFINITIONS>)

  add_preloaded_library(${target}-loader ${PROJECT_SOURCE_DIR}/userspace/adapters/rocm/loader/loader.cpp
    ${output_folder})
  set_target_properties(${target}-loader PROPERTIES OUTPUT_NAME weave-rocm-loader)
  add_dependencies(${target} ${target}-loader)
endfunction()

# Builds the source, and beside it the program rocm-counters as TARGET-child. Only that links to ROCm.
function(add_rocm_source_plugin target output_folder sdk)
  set(plugins counters/sources/plugins)
  add_source_plugin(${target} rocm ${output_folder} ${plugins}/rocm_catalog.cpp ${plugins}/rocm_child.cpp)

  set(sources ${plugins}/rocm_counters.cpp adapters/rocm/agents.cpp adapters/rocm/counter_list.cpp
    adapters/rocm/counting.cpp adapters/rocm/sdk.cpp)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/userspace/)
  add_executable(${target}-child ${sources})
  use_precompiled_header(${target}-child COLD)
  target_link_libraries(${target}-child PRIVATE ${sdk})
  set_target_properties(${target}-child PROPERTIES
    OUTPUT_NAME rocm-counters RUNTIME_OUTPUT_DIRECTORY ${output_folder})
  add_dependencies(${target} ${target}-child)
endfunction()
