folder_library(MAY_INCLUDE base catalog perfdata symbols
  COLD_SOURCES hosts.cpp module_pmus.cpp)
