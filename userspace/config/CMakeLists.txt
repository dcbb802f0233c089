folder_library(COLD MAY_INCLUDE base LINK PkgConfig::PROTOBUF)

# The generated code is not ours to fix, so it is compiled without warnings.
set(generated ${CMAKE_CURRENT_BINARY_DIR}/settings.pb)
add_custom_command(OUTPUT ${generated}.cc ${generated}.h DEPENDS settings.proto
  COMMAND ${PROTOC} -I${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. settings.proto)
target_sources(weave_config PRIVATE ${generated}.cc)
target_include_directories(weave_config SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(${generated}.cc PROPERTIES COMPILE_OPTIONS -w)
