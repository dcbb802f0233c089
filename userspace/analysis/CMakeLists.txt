folder_library(MAY_INCLUDE base catalog perfdata symbols timeline import
  COLD_SOURCES advice.cpp analyses.cpp diff.cpp ending.cpp host.cpp idle_table.cpp own_code.cpp
    present_threads.cpp)
