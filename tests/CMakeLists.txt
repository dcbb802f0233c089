find_package(GTest REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB unit_sources CONFIGURE_DEPENDS unit/*.cpp)
add_executable(unit-tests ${unit_sources})
use_precompiled_header(unit-tests COLD)
target_include_directories(unit-tests PRIVATE .)
target_include_directories(unit-tests SYSTEM PRIVATE ${PROTOZERO_INCLUDE})
target_compile_definitions(unit-tests PRIVATE WEAVE_SHARED="${PROJECT_SOURCE_DIR}/../shared/data"
  WEAVE_PERF_EVENTS="${LIBPERF_INCLUDE}/../events")
target_link_libraries(unit-tests PRIVATE weave_export weave_record weave_doctor weave_adapters
  weave_top GTest::gmock GTest::gtest_main)

add_subdirectory(fakes)

add_executable(user-api programs/user_api.c)
target_include_directories(user-api PRIVATE ${PROJECT_BINARY_DIR}/include)
target_link_libraries(user-api PRIVATE weave)

add_executable(long-name programs/long_name.cpp)
target_link_libraries(long-name PRIVATE weave_adapters)

add_executable(bad-ioctls programs/bad_ioctls.cpp)

# TSan sees only code that was compiled for it, so this program has its own copy of libweave.
file(GLOB threaded_sources ../userspace/emit/*.cpp ../userspace/adapters/common/*.cpp
  ../userspace/cpython/*.cpp)
add_executable(weave-threads programs/weave_threads.cpp ${threaded_sources})
target_compile_options(weave-threads PRIVATE -O0 -fsanitize=thread)
target_link_options(weave-threads PRIVATE -fsanitize=thread)

add_executable(spin programs/spin.cpp)
add_executable(touch-pages programs/touch_pages.cpp)
add_executable(bare-walk bench/bare_walk.c)

add_executable(opencl-probe programs/opencl_probe.cpp)
target_link_libraries(opencl-probe PRIVATE opencl_headers OpenCL::OpenCL)

add_executable(deep-launches programs/deep_launches.cpp)
target_link_libraries(deep-launches PRIVATE opencl_headers OpenCL::OpenCL)
add_executable(ping-pong programs/ping_pong.c)

add_executable(emitter programs/emitter.cpp)
target_link_libraries(emitter PRIVATE weave_adapters)
add_executable(host-load programs/host_load.cpp)

add_executable(plain-sampler bench/plain_sampler.c)
add_executable(launch-loop bench/launch_loop.cpp)
target_link_libraries(launch-loop PRIVATE opencl_headers OpenCL::OpenCL)
add_executable(span-cost bench/span_cost.cpp)
target_link_libraries(span-cost PRIVATE weave)
pkg_check_modules(LTTNG QUIET IMPORTED_TARGET lttng-ust)
if(LTTNG_FOUND)
  add_executable(span-cost-lttng bench/span_cost.cpp)
  target_compile_definitions(span-cost-lttng PRIVATE WITH_LTTNG)
  target_include_directories(span-cost-lttng SYSTEM PRIVATE .)
  target_link_libraries(span-cost-lttng PRIVATE weave PkgConfig::LTTNG)
endif()

add_executable(stalls programs/stalls.cpp)
target_link_libraries(stalls PRIVATE opencl_headers OpenCL::OpenCL weave)
pkg_check_modules(MPI QUIET IMPORTED_TARGET ompi-c)
if(MPI_FOUND)
  add_executable(stalls-mpi programs/stalls.cpp)
  target_compile_definitions(stalls-mpi PRIVATE WITH_MPI OMPI_SKIP_MPICXX)
  target_link_libraries(stalls-mpi PRIVATE opencl_headers OpenCL::OpenCL weave PkgConfig::MPI)
endif()

function(add_planted_steps name)
  add_executable(${name} programs/planted_steps.c)
  target_compile_options(${name} PRIVATE -O0)
  target_compile_definitions(${name} PRIVATE
    KERNELS="${CMAKE_CURRENT_SOURCE_DIR}/programs/planted_steps.cl")
  target_link_libraries(${name} PRIVATE opencl_headers OpenCL::OpenCL)
endfunction()
add_planted_steps(planted-steps)
if(MPI_FOUND)
  add_planted_steps(planted-steps-mpi)
  target_compile_definitions(planted-steps-mpi PRIVATE WITH_MPI)
  target_link_libraries(planted-steps-mpi PRIVATE PkgConfig::MPI)
endif()
