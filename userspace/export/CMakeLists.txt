# The cold sources handle a bounded amount of data, however large the recording is.
folder_library(MAY_INCLUDE base symbols timeline import analysis tables report
  COLD_SOURCES canvas.cpp export_command.cpp folded.cpp formats.cpp html.cpp page_flame.cpp
    page_sections.cpp page_summary.cpp palette.cpp picture.cpp shown_gpus.cpp shown_threads.cpp
    task_names.cpp
  LINK PkgConfig::CAIRO PkgConfig::ZLIB absl::strings)
target_include_directories(weave_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE})

# The page has one script, which is all of ours in a row. Only main.js runs anything when it loads,
# and it waits for the data first, so their order does not matter.
file(GLOB scripts CONFIGURE_DEPENDS web/*.js)
set(script ${CMAKE_CURRENT_BINARY_DIR}/page.js)
add_custom_command(OUTPUT ${script} DEPENDS ${scripts} VERBATIM
  COMMAND ${CMAKE_COMMAND} -E cat ${scripts} > ${script})

file(GLOB web_files web/report.* web/vendor/*)
set_source_files_properties(html.cpp PROPERTIES
  COMPILE_DEFINITIONS "WEAVE_WEB=\"${CMAKE_CURRENT_SOURCE_DIR}/web\";WEAVE_SCRIPTS=\"${script}\"")
embed_files(html.cpp ${web_files} ${script})
