# Built only on request, but always known, so that the linter has their flags.
foreach(name reader iomem)
  add_executable(fuzz-${name} EXCLUDE_FROM_ALL ${name}.cpp)
  target_include_directories(fuzz-${name} PRIVATE ..)
  target_link_libraries(fuzz-${name} PRIVATE weave_export)
  target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
endforeach()
