folder_library(LINK fmt::fmt absl::strings Iconv::Iconv PkgConfig::ELF
  COLD_SOURCES progress.cpp saved_text.cpp signals.cpp time_window.cpp)
