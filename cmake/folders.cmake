# What the folders of userspace/ use to declare their targets.

# scripts/check-includes reads this file. Each line has a folder, then what it may include.
set(include_rules ${PROJECT_BINARY_DIR}/include-rules)
file(WRITE ${include_rules} "")

# Lists the other folders, or single headers, that the current folder may include.
function(may_include)
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  list(JOIN ARGN " " allowed)
  file(APPEND ${include_rules} "${folder} ${allowed}\n")
endfunction()

# Parsing the standard library takes longer than compiling most files does, so it is parsed once.
# GCC crashes on a header that was precompiled at another level of optimisation, so there is one
# for each level.
function(add_precompiled_header name)
  add_library(${name} OBJECT ${PROJECT_SOURCE_DIR}/userspace/precompiled.cpp)
  target_precompile_headers(${name} PRIVATE ${PROJECT_SOURCE_DIR}/userspace/precompiled.h)
  target_compile_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE fmt::fmt)
endfunction()

add_precompiled_header(precompiled)
if(NOT CMAKE_BUILD_TYPE AND NOT WEAVE_CHECK)
  add_precompiled_header(precompiled_cold -Og)
endif()

# Compiles the target with the precompiled standard library. The linter does without it, and so
# still finds a missing include.
#
# COLD is for code that runs once for each command, and not once for each record. It is optimised
# lightly, which compiles a third faster.
function(use_precompiled_header target)
  if(COLD IN_LIST ARGN AND TARGET precompiled_cold)
    target_compile_options(${target} PRIVATE -Og)
    target_precompile_headers(${target} REUSE_FROM precompiled_cold)
  else()
    target_precompile_headers(${target} REUSE_FROM precompiled)
  endif()
  # The header serves only files that are compiled with the same flags and definitions.
  target_compile_options(${target} PRIVATE -fPIC)
  target_link_libraries(${target} PRIVATE fmt::fmt)
endfunction()

# Builds the sources of the current folder, and of any SUBFOLDERS, as the library weave_FOLDER.
# The library links to the folders that it may include, and to the outside libraries in LINK.
# COLD applies to the whole folder, and COLD_SOURCES to the files that it names.
function(folder_library)
  cmake_parse_arguments(PARSE_ARGV 0 arg "COLD" "" "MAY_INCLUDE;SUBFOLDERS;LINK;COLD_SOURCES")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME folder)
  may_include(${arg_MAY_INCLUDE})

  list(TRANSFORM arg_SUBFOLDERS APPEND /*.cpp OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp ${patterns})
  list(TRANSFORM arg_COLD_SOURCES PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/)
  list(REMOVE_ITEM sources ${arg_COLD_SOURCES})
  add_library(weave_${folder} STATIC ${sources})
  if(arg_COLD)
    use_precompiled_header(weave_${folder} COLD)
  else()
    use_precompiled_header(weave_${folder})
  endif()

  if(arg_COLD_SOURCES)
    add_library(weave_${folder}_cold OBJECT ${arg_COLD_SOURCES})
    use_precompiled_header(weave_${folder}_cold COLD)
    target_link_libraries(weave_${folder}_cold PRIVATE ${arg_LINK})
    target_sources(weave_${folder} PRIVATE $<TARGET_OBJECTS:weave_${folder}_cold>)
  endif()

  list(FILTER arg_MAY_INCLUDE EXCLUDE REGEX "\\.h$")
  list(TRANSFORM arg_MAY_INCLUDE PREPEND weave_)
  target_link_libraries(weave_${folder} PUBLIC ${arg_MAY_INCLUDE} ${arg_LINK})
endfunction()

# Declares the files that a source builds into the program with WEAVE_EMBED.
function(embed_files source)
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${ARGN})
  if(NOT CCACHE)
    return()
  endif()
  cmake_path(GET source STEM stem)
  set(hashes ${CMAKE_CURRENT_BINARY_DIR}/${stem}_embedded.h)
  add_custom_command(OUTPUT ${hashes} DEPENDS ${ARGN} VERBATIM
    COMMAND ${CMAKE_COMMAND} -E sha256sum ${ARGN} | sed "s,^,// ," > ${hashes})
  set_property(SOURCE ${source} APPEND PROPERTY OBJECT_DEPENDS ${hashes})
  set_property(SOURCE ${source} APPEND PROPERTY COMPILE_DEFINITIONS WEAVE_EMBEDDED_HASHES="${hashes}")
endfunction()

# Compiles bpf/NAME.bpf.c, and tells the source file where to find the object that it is to embed.
function(embed_bpf_object name source)
  set(bpf ${PROJECT_SOURCE_DIR}/bpf)
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.bpf.o)
  list(TRANSFORM BPF_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  # Only the compiler for the host knows where the kernel's asm/ headers are.
  list(TRANSFORM CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES PREPEND -idirafter OUTPUT_VARIABLE system_includes)
  add_custom_command(OUTPUT ${object}
    COMMAND ${CLANG} -target bpf -O2 -g -Wall -Wextra -Werror ${includes}
      ${system_includes} -c ${bpf}/${name}.bpf.c -o ${object}
    DEPENDS ${bpf}/${name}.bpf.c ${bpf}/${name}.h ${bpf}/kernel_types.h ${bpf}/task_ids.h)
  set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS WEAVE_BPF_OBJECT="${object}")
  embed_files(${source} ${object})
endfunction()
