if(DLFILTER_INCLUDE)
  add_library(weave-mem-type MODULE mem_type_dlfilter.cpp)
  use_precompiled_header(weave-mem-type)
  target_link_libraries(weave-mem-type PRIVATE weave_memory)
  target_link_options(weave-mem-type PRIVATE -Wl,--exclude-libs,ALL)
  set_target_properties(weave-mem-type PROPERTIES PREFIX ""
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/perf-weave)
endif()

# `perf script record NAME` and `perf script report NAME` run the scripts in bin/. perf looks
# for them under PERF_EXEC_PATH, so the build makes a folder that can serve as that path.
file(GLOB entries CONFIGURE_DEPENDS bin/*)
add_custom_command(OUTPUT perf-core.stamp DEPENDS link-perf-core ${entries}
  COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/link-perf-core ${PROJECT_BINARY_DIR}/perf-core
    ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/bin ${PROJECT_BINARY_DIR}/python
  COMMAND touch perf-core.stamp
  COMMENT "Linking perf's scripts and ours into perf-core")
add_custom_target(perf-core ALL DEPENDS perf-core.stamp)
