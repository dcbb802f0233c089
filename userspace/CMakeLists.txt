# One library per folder. A folder includes only from those above it.

# Loaded into other programs: no C++ runtime, and never unloaded.
file(GLOB emit_sources CONFIGURE_DEPENDS emit/*.cpp)
add_library(weave SHARED ${emit_sources})
target_compile_options(weave PRIVATE -fno-exceptions -fno-rtti -fno-semantic-interposition)
target_link_options(weave PRIVATE -Wl,-z,nodelete,-z,defs
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/emit/libweave.map)
set_target_properties(weave PROPERTIES SOVERSION 1 LINKER_LANGUAGE C)
configure_file(emit/weave.h ${PROJECT_BINARY_DIR}/include/weave.h COPYONLY)

function(weave_library folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  string(REGEX REPLACE "/.*" "" name ${folder})
  add_library(weave_${name} STATIC ${sources})
  target_link_libraries(weave_${name} PUBLIC ${ARGN})
endfunction()

weave_library(adapters/common weave Threads::Threads)
weave_library(base fmt::fmt PkgConfig::ELF Threads::Threads)
weave_library(config weave_base PkgConfig::PROTOBUF)
weave_library(sources weave_base ${CMAKE_DL_LIBS})
weave_library(session weave_config weave_sources weave Threads::Threads)
weave_library(perfdata weave_base PkgConfig::TRACEEVENT PkgConfig::ZSTD)
weave_library(symbols weave_perfdata ${IBERTY} Threads::Threads)
weave_library(memory weave_perfdata)
weave_library(timeline weave_symbols weave_sources simdjson::simdjson PkgConfig::ZLIB)
weave_library(analysis weave_timeline weave_symbols weave_memory)
weave_library(export weave_analysis nlohmann_json::nlohmann_json PkgConfig::CAIRO PkgConfig::PROTOBUF)
# Each record passes through these. Packing small structs into vectors stalls on their fresh stores.
foreach(hot weave_perfdata weave_timeline weave_analysis weave_export)
  target_compile_options(${hot} PRIVATE -fno-tree-slp-vectorize)
endforeach()
file(GLOB_RECURSE web_files export/web/*)
set_source_files_properties(export/html.cpp PROPERTIES OBJECT_DEPENDS "${web_files}"
  COMPILE_DEFINITIONS WEAVE_WEB="${CMAKE_CURRENT_SOURCE_DIR}/export/web")

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(OUTPUT ${generated}/settings.pb.cc ${generated}/settings.pb.h
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR}/config --cpp_out=${generated} settings.proto
  DEPENDS config/settings.proto)
target_sources(weave_config PRIVATE ${generated}/settings.pb.cc)
target_include_directories(weave_config SYSTEM PRIVATE ${generated})
set_source_files_properties(${generated}/settings.pb.cc PROPERTIES COMPILE_OPTIONS "-w;-O1")

if(WITH_BPF)
  set(bpf ${PROJECT_SOURCE_DIR}/bpf)
  list(TRANSFORM BPF_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE bpf_includes)
  add_custom_command(OUTPUT ${generated}/processes.bpf.o
    COMMAND ${CLANG} -target bpf -O2 -g -Wall -Wextra -Werror ${bpf_includes}
      -I/usr/include/${CMAKE_LIBRARY_ARCHITECTURE} -c ${bpf}/processes.bpf.c
      -o ${generated}/processes.bpf.o
    DEPENDS ${bpf}/processes.bpf.c ${bpf}/processes.h ${bpf}/kernel_types.h)
  set_source_files_properties(sources/processes_bpf.cpp PROPERTIES
    OBJECT_DEPENDS ${generated}/processes.bpf.o
    COMPILE_DEFINITIONS WEAVE_BPF_OBJECT="${generated}/processes.bpf.o")
  target_link_libraries(weave_sources PUBLIC PkgConfig::BPF)
endif()

if(WITH_LIBPERF)
  set_source_files_properties(sources/pmu_event.cpp PROPERTIES COMPILE_DEFINITIONS WEAVE_LIBPERF
    COMPILE_OPTIONS "-idirafter;${LIBPERF_INCLUDE}")
  target_link_libraries(weave_sources PUBLIC ${LIBPERF})
endif()

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(perf-weave ${cli_sources})
target_compile_definitions(perf-weave PRIVATE WEAVE_VERSION="${PROJECT_VERSION}")
target_link_libraries(perf-weave PRIVATE weave_export weave_session CLI11::CLI11)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
file(CREATE_LINK perf-weave ${PROJECT_BINARY_DIR}/bin/weave-rocprofv3 SYMBOLIC)

if(Python3_FOUND)
  # The stable ABI, so that it also loads in perf's own Python and in newer ones.
  file(GLOB python_sources CONFIGURE_DEPENDS python/*.cpp)
  Python3_add_library(perf_weave MODULE ${python_sources})
  target_compile_definitions(perf_weave PRIVATE Py_LIMITED_API=0x030b0000)
  target_link_libraries(perf_weave PRIVATE weave_analysis weave)
  target_link_options(perf_weave PRIVATE -Wl,--exclude-libs,ALL)
  set_target_properties(perf_weave PROPERTIES SUFFIX .abi3.so BUILD_RPATH_USE_ORIGIN OFF  # It is linked to.
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
  configure_file(python/perf_weave.pyi ${PROJECT_BINARY_DIR}/python/perf_weave.pyi COPYONLY)
endif()

include(vendors.cmake)
