# What `make install` puts where. The prefix is known only then, so paths are relative.
set(private lib/perf-weave)

install(TARGETS perf-weave weave LIBRARY DESTINATION lib)
install(FILES ${PROJECT_BINARY_DIR}/bin/weave-rocprofv3 TYPE BIN)
install(FILES ../userspace/emit/weave.h TYPE INCLUDE)

# To make room for a run path that changes on installing, CMake pads it with empty entries, which
# the loader takes for the current folder. So these are linked with their final run paths.
set_target_properties(weave PROPERTIES BUILD_WITH_INSTALL_RPATH ON)
set_target_properties(perf-weave PROPERTIES INSTALL_RPATH "$ORIGIN/../lib;$ORIGIN/../${private}"
  BUILD_WITH_INSTALL_RPATH ON)
foreach(plugin weave-opencl weave-rocm weave-cuda weave-source-rocm weave-source-cuda weave-source-nvml weave-mem-type
    weave-opencl-preload weave-rocm-loader weave-source-rocm-child)
  if(TARGET ${plugin})
    set_target_properties(${plugin} PROPERTIES INSTALL_RPATH "$ORIGIN/..;$ORIGIN/../perf-weave"
      BUILD_WITH_INSTALL_RPATH ON)
    install(TARGETS ${plugin} DESTINATION ${private})
  endif()
endforeach()
# This alone links to ROCm, which lies outside the loader's path.
if(TARGET weave-source-rocm-child)
  set_target_properties(weave-source-rocm-child PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
endif()
foreach(example training opencl cuda hip)
  install(PROGRAMS ${PROJECT_BINARY_DIR}/bin/weave-example-${example} TYPE BIN OPTIONAL)
endforeach()

if(TARGET perf_weave)
  # The variable `python` gets the module's folder, which is three below the prefix.
  install(CODE "execute_process(OUTPUT_VARIABLE python OUTPUT_STRIP_TRAILING_WHITESPACE
    COMMAND \"${CMAKE_CURRENT_SOURCE_DIR}/python-folder\" \"\${CMAKE_INSTALL_PREFIX}\"
      ${Python3_VERSION_MAJOR}.${Python3_VERSION_MINOR} COMMAND_ERROR_IS_FATAL ANY)")
  # The module lies elsewhere in the build folder, so its run path must change. The built one is
  # the longer, and is overwritten in place.
  install(FILES $<TARGET_FILE:perf_weave> DESTINATION "\${python}")
  install(CODE "file(RPATH_CHANGE OLD_RPATH \"$<TARGET_PROPERTY:perf_weave,INSTALL_RPATH>\"
    NEW_RPATH \"$ORIGIN/../../../lib:$ORIGIN/../../../${private}\"
    FILE \"\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/\${python}/perf_weave.abi3.so\")")
  install(FILES ../userspace/python/perf_weave.pyi DESTINATION "\${python}")
  install(PROGRAMS ../perf-scripts/slow_ranks.py TYPE BIN RENAME weave-slow-ranks)
endif()

install(DIRECTORY ../perf-scripts/bin/ DESTINATION ${private}/scripts USE_SOURCE_PERMISSIONS)
install(PROGRAMS ../perf-scripts/demo_perf_record.sh DESTINATION ${private})
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME perf-weave)
install(FILES ../kmod/60-weave-pmu.rules DESTINATION lib/udev/rules.d)
install(FILES ../README.md ../userspace/config/example.pbtxt DESTINATION share/doc/perf-weave)
install(DIRECTORY ../Documentation DESTINATION share/doc/perf-weave PATTERN man EXCLUDE)
install(FILES ../Documentation/man/perf-weave.1 DESTINATION share/man/man1)

install(CODE "set(PROJECT_VERSION ${PROJECT_VERSION})
  set(here \"${CMAKE_CURRENT_SOURCE_DIR}\")
  set(build \"${PROJECT_BINARY_DIR}\")")
install(CODE [[
  set(to "$ENV{DESTDIR}${CMAKE_INSTALL_PREFIX}")
  configure_file("${here}/weave.pc.in" "${to}/lib/pkgconfig/weave.pc" @ONLY)
  configure_file("${here}/perf-weave.service.in" "${to}/lib/systemd/system/perf-weave.service" @ONLY)
  execute_process(COMMAND "${here}/man-pages" "${build}/bin/perf-weave" "${to}/share/man/man1" COMMAND_ERROR_IS_FATAL ANY)
  execute_process(COMMAND "${here}/../perf-scripts/link-perf-core" "${to}/lib/perf-weave/perf-core"
    "${CMAKE_INSTALL_PREFIX}" "${CMAKE_INSTALL_PREFIX}/lib/perf-weave/scripts"
    "${CMAKE_INSTALL_PREFIX}/${python}" COMMAND_ERROR_IS_FATAL ANY)
]])
