# The fuzzers are built only on request. They are always declared, so that clang-tidy checks them.
add_custom_target(fuzzers)
foreach(name reader side_file import iomem settings kernel_files)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz-${name} PRIVATE ..)
  target_link_libraries(fuzz-${name} PRIVATE weave_export weave_counters)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz-${name})
endforeach()
