# The cold sources handle a bounded amount of data, however large the recording is.
folder_library(MAY_INCLUDE base symbols import analysis tables report
  COLD_SOURCES folded.cpp formats.cpp html.cpp picture.cpp shown_gpus.cpp
  LINK PkgConfig::CAIRO)
target_include_directories(weave_export SYSTEM PRIVATE ${PROTOZERO_INCLUDE})

file(GLOB_RECURSE web_files web/*)
set_source_files_properties(html.cpp PROPERTIES
  COMPILE_DEFINITIONS WEAVE_WEB="${CMAKE_CURRENT_SOURCE_DIR}/web")
embed_files(html.cpp ${web_files})
