# Finds the outside libraries and tools. It downloads and installs nothing: the Makefile does that.

# RHEL needs some libraries newer than its own. The shared ones among them are installed with us, in
# a folder that only our run paths name.
set(NEWER_LIBRARIES "" CACHE PATH "A folder with include/ and lib/, to prefer to the system's")
if(NEWER_LIBRARIES)
  list(PREPEND CMAKE_PREFIX_PATH ${NEWER_LIBRARIES})
  file(GLOB newer_shared_libraries ${NEWER_LIBRARIES}/lib/*.so.*)
  file(COPY ${newer_shared_libraries} DESTINATION ${PROJECT_BINARY_DIR}/lib/perf-weave)
  install(PROGRAMS ${newer_shared_libraries} DESTINATION lib/perf-weave)
endif()

find_package(Threads REQUIRED)
# Before glibc 2.34, these are libraries of their own.
link_libraries(Threads::Threads ${CMAKE_DL_LIBS})
find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(absl REQUIRED)
pkg_check_modules(ELF REQUIRED IMPORTED_TARGET libelf libdw)
pkg_check_modules(TRACEEVENT REQUIRED IMPORTED_TARGET libtraceevent)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
pkg_check_modules(SQLITE REQUIRED IMPORTED_TARGET sqlite3>=3.36)
pkg_check_modules(PROTOBUF REQUIRED IMPORTED_TARGET protobuf)
pkg_check_modules(CAIRO REQUIRED IMPORTED_TARGET cairo)
find_program(PROTOC protoc REQUIRED)
find_library(IBERTY iberty REQUIRED)
find_path(PROTOZERO_INCLUDE protozero/pbf_builder.hpp REQUIRED)

# The rest is optional. Without it, a part of the product is left out.
function(report_found variable what part)
  if(${variable})
    message(NOTICE "Found ${what}: building ${part}")
  else()
    message(NOTICE "Did not find ${what}: leaving out ${part}")
  endif()
endfunction()

pkg_check_modules(BPF QUIET IMPORTED_TARGET libbpf>=1.0)
find_program(CLANG clang)
if(BPF_FOUND AND CLANG)
  set(WITH_BPF ON)
endif()
report_found(WITH_BPF "libbpf 1.0 and clang" "the BPF source of processes")

set(LIBPERF_ROOT "" CACHE PATH "A folder with libperf's include/ and lib/, if the system has none")
find_path(LIBPERF_INCLUDE perf/evsel.h PATHS ${LIBPERF_ROOT}/include)
find_library(LIBPERF perf PATHS ${LIBPERF_ROOT}/lib)
if(LIBPERF_INCLUDE AND LIBPERF)
  set(WITH_LIBPERF ON)
endif()
report_found(WITH_LIBPERF libperf "the uncore source")

set(Python3_FIND_STRATEGY LOCATION)
set(Python3_ROOT_DIR /usr CACHE PATH "The Python whose headers are used")
find_package(Python3 3.9 QUIET COMPONENTS Development.Module)
report_found(Python3_FOUND "Python 3.9 or later" "the perf_weave module")

find_path(DLFILTER_INCLUDE perf/perf_dlfilter.h)
report_found(DLFILTER_INCLUDE "perf's dlfilter header" "the memory type filter")

find_package(OpenCL QUIET)
# The adapter is a layer, and headers from before 2021 know no layers.
if(NOT EXISTS ${OpenCL_INCLUDE_DIR}/CL/cl_layer.h)
  set(OpenCL_FOUND OFF)
endif()
if(OpenCL_FOUND)
  add_library(opencl_headers INTERFACE)
  target_include_directories(opencl_headers SYSTEM INTERFACE ${OpenCL_INCLUDE_DIRS})
  target_compile_definitions(opencl_headers INTERFACE CL_TARGET_OPENCL_VERSION=300
    CL_USE_DEPRECATED_OPENCL_1_1_APIS CL_USE_DEPRECATED_OPENCL_1_2_APIS)
endif()
report_found(OpenCL_FOUND OpenCL "its adapter and example")
