folder_library(MAY_INCLUDE base timeline
  LINK simdjson::simdjson PkgConfig::ZLIB ${CSV}
  COLD_SOURCES formats.cpp import.cpp rocpd.cpp unpacked_text.cpp)
