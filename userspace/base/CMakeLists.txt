folder_library(LINK fmt::fmt absl::strings PkgConfig::ELF Threads::Threads
  COLD_SOURCES progress.cpp saved_text.cpp signals.cpp time_window.cpp)
