folder_library(MAY_INCLUDE base LINK PkgConfig::TRACEEVENT PkgConfig::ZSTD
  COLD_SOURCES census_losses.cpp data_files.cpp features.cpp tracepoints.cpp)
