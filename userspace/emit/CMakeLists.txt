# libweave is loaded into other people's programs, so it must not bring a C++ runtime with it. It is
# never unloaded, because the kernel keeps writing to its memory to say who listens.
may_include(base/clock.h base/old_glibc.h base/schema.h)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(weave SHARED ${sources})
target_compile_options(weave PRIVATE -fno-exceptions -fno-rtti -fno-semantic-interposition)
target_link_options(weave PRIVATE
  -Wl,-z,nodelete,-z,defs -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libweave.map)
set_target_properties(weave PROPERTIES SOVERSION 1 LINKER_LANGUAGE C)
add_library(weave_emit ALIAS weave)
configure_file(weave.h ${PROJECT_BINARY_DIR}/include/weave.h COPYONLY)
