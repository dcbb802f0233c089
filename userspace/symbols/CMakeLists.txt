folder_library(MAY_INCLUDE base perfdata LINK ${IBERTY}
  COLD_SOURCES binaries.cpp distinct_names.cpp libraries.cpp source_lines.cpp)
