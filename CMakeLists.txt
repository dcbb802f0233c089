cmake_minimum_required(VERSION 3.20)
project(perf-weave VERSION 0.1.0 LANGUAGES C CXX)

option(WEAVE_TESTS "Build the tests and their programs" OFF)
option(WEAVE_WERROR "Stop at a compiler's warning" ON)
option(WEAVE_BUNDLE "Build for the bundle and the wheel" OFF)
set(WEAVE_CHECK "" CACHE STRING "sanitize for ASan and UBSan, or fuzz for those and libFuzzer")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT CMAKE_BUILD_TYPE)
  add_compile_options(-O2 -g1)
endif()
add_compile_options(-Wall -Wextra $<$<BOOL:${WEAVE_WERROR}>:-Werror>)
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  add_compile_options(-Wno-restrict)  # GCC bug 105329: fires on "text" + std::string
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  # The SLP vectoriser packs small structs into vectors, and those loads then stall on the stores
  # that have just filled the structs. That slows the reader, through which every record passes.
  add_compile_options(-fno-tree-slp-vectorize)
  # The libraries are built with -fPIC, under which GCC would inline no function that has a symbol.
  add_compile_options(-fno-semantic-interposition)
  # GCC spends a tenth of its time collecting garbage. This lets it use 1 GiB before it starts.
  add_compile_options(--param=ggc-min-heapsize=1048576)
endif()
add_link_options(-Wl,--as-needed)
if(WEAVE_CHECK)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_compile_options($<IF:$<STREQUAL:${WEAVE_CHECK},fuzz>,-O1$<SEMICOLON>-fsanitize=fuzzer-no-link,-O0>)
  add_link_options(-fsanitize=address,undefined)
endif()
include_directories(userspace kmod)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # ccache needs that sloppiness to work with a precompiled header. In depend mode, a miss costs
  # no extra run of the preprocessor.
  set(CMAKE_CXX_COMPILER_LAUNCHER
    env CCACHE_SLOPPINESS=pch_defines,time_macros CCACHE_DEPEND=1 CCACHE_INODECACHE=1 ${CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/folders.cmake)
include(cmake/plugins.cmake)
include(cmake/cuda.cmake)
include(cmake/cuda_counters.cmake)
include(cmake/rocm.cmake)

add_subdirectory(userspace)
add_subdirectory(perf-scripts)
add_subdirectory(packaging)
if(WEAVE_CHECK OR WEAVE_TESTS)
  add_subdirectory(tests/fuzz)
endif()
if(WEAVE_TESTS)
  add_subdirectory(tests)
endif()
