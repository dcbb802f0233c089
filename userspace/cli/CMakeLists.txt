may_include(base config catalog perfdata counters record doctor
  timeline import analysis tables memory report export top)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(perf-weave ${sources})
use_precompiled_header(perf-weave COLD)
target_compile_definitions(perf-weave PRIVATE WEAVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perf-weave PRIVATE weave_record weave_doctor weave_export weave_top
  CLI11::CLI11)

# Under this name the program runs `perf weave run`, and so can stand in for AMD's rocprofv3.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK perf-weave ${PROJECT_BINARY_DIR}/bin/weave-rocprofv3 SYMBOLIC)
