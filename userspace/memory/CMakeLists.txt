folder_library(MAY_INCLUDE base perfdata symbols
  COLD_SOURCES iomem.cpp memory_map.cpp memory_rows.cpp memory_warnings.cpp)
