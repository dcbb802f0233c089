may_include(base perfdata emit/weave.h import analysis tables memory)
if(NOT Python3_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
Python3_add_library(perf_weave MODULE ${sources})
use_precompiled_header(perf_weave)
set_source_files_properties(range.cpp PROPERTIES
  COMPILE_DEFINITIONS WEAVE_DECORATOR="${CMAKE_CURRENT_SOURCE_DIR}/decorator.py")
embed_files(range.cpp ${CMAKE_CURRENT_SOURCE_DIR}/decorator.py)
# With the stable ABI, the module also loads in perf's own Python, and in any from 3.9 on.
target_compile_definitions(perf_weave PRIVATE Py_LIMITED_API=0x03090000)
target_link_libraries(perf_weave PRIVATE weave_analysis weave_tables weave_memory weave)
# With DT_RPATH in place of DT_RUNPATH, the interpreter's own path applies too. So under conda the
# module loads conda's libstdc++, and not an older one on which pyarrow would then fail.
target_link_options(perf_weave PRIVATE -Wl,--exclude-libs,ALL,--disable-new-dtags)
if(WEAVE_BUNDLE)
  # The wheel goes to machines whose libstdc++ is older than the compiler's.
  target_link_options(perf_weave PRIVATE -static-libstdc++ -static-libgcc)
endif()
# build/perf-core has a symbolic link to the module. From there, a run path relative to $ORIGIN
# would not lead to libweave. The detours make room for the run path that installing writes there.
set(lib ${PROJECT_BINARY_DIR}/lib/../lib)
set_target_properties(perf_weave PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH ${lib}:${lib}/perf-weave/../perf-weave
  SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/python)
configure_file(perf_weave.pyi ${PROJECT_BINARY_DIR}/python/perf_weave.pyi COPYONLY)
