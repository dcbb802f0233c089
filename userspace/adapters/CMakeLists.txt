folder_library(MAY_INCLUDE base/clock.h base/old_glibc.h base/schema.h base/stack_records.h cpython emit
  SUBFOLDERS common)

if(OpenCL_FOUND)
  add_adapter(weave-opencl opencl ${plugin_folder} opencl_headers)

  # The preloaded library defines each function that the adapter wraps.
  set(table ${CMAKE_CURRENT_SOURCE_DIR}/opencl/dispatch_table.cpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${table})
  file(READ ${table} table)
  string(REGEX MATCHALL "\n  [A-Z]+\\(cl[A-Za-z0-9]+" functions "${table}")
  list(TRANSFORM functions REPLACE "\n  [A-Z]+\\((.*)" "FUNCTION(\\1)\n")
  list(JOIN functions "" functions)
  file(CONFIGURE OUTPUT opencl_functions.inc CONTENT "${functions}")
  add_preloaded_library(weave-opencl-preload opencl/preload/preload.cpp ${plugin_folder})
  target_include_directories(weave-opencl-preload PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
  target_link_libraries(weave-opencl-preload PRIVATE opencl_headers)
endif()
if(WITH_ROCM)
  add_rocm_adapter(weave-rocm ${plugin_folder} rocm_sdk)
endif()
if(WITH_CUDA)
  add_adapter(weave-cuda cuda ${plugin_folder} cuda_headers)
endif()
