folder_library(MAY_INCLUDE base catalog perfdata symbols timeline import
  COLD_SOURCES advice.cpp analyses.cpp diff.cpp host.cpp idle_table.cpp own_code.cpp)
