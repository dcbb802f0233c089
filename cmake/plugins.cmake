# Whatever needs a GPU vendor's library is a plugin, so that perf-weave starts without them.
# The tests also build some plugins against stand-ins, so each function takes an output folder.

set(plugin_folder ${PROJECT_BINARY_DIR}/lib/perf-weave)

# An adapter is loaded into the profiled job. It exports only its entry points, and is never
# unloaded. Further arguments are libraries to link to.
function(add_adapter target runtime output_folder)
  set(folder ${PROJECT_SOURCE_DIR}/userspace/adapters/${runtime})
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_library(${target} MODULE ${sources})
  use_precompiled_header(${target})
  target_link_libraries(${target} PRIVATE weave_adapters ${ARGN})
  # The job may bring an older libstdc++ than ours, as conda's environments do.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    -Wl,-z,nodelete,-z,defs -Wl,--version-script=${folder}/exports.map)
  set_target_properties(${target} PROPERTIES
    OUTPUT_NAME weave-${runtime} LIBRARY_OUTPUT_DIRECTORY ${output_folder})
endfunction()

# Every process of the job loads such a library, so it needs nothing but libc.
function(add_preloaded_library target source output_folder)
  add_library(${target} MODULE ${source})
  target_compile_options(${target} PRIVATE -fno-exceptions -fno-threadsafe-statics -fno-sanitize=all)
  target_link_options(${target} PRIVATE -Wl,-z,defs -fno-sanitize=all)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${output_folder} LINKER_LANGUAGE C)
endfunction()

# A source plugin is loaded into perf-weave. Further arguments are more files of userspace/.
function(add_source_plugin target name output_folder)
  set(sources counters/sources/plugins/${name}.cpp ${ARGN})
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/userspace/)
  add_library(${target} MODULE ${sources})
  use_precompiled_header(${target})
  target_link_libraries(${target} PRIVATE weave_counters)
  target_link_options(${target} PRIVATE -Wl,-z,defs,--exclude-libs,ALL)
  set_target_properties(${target} PROPERTIES
    PREFIX "" OUTPUT_NAME source-${name} LIBRARY_OUTPUT_DIRECTORY ${output_folder})
endfunction()
