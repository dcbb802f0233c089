folder_library(MAY_INCLUDE base perfdata symbols timeline
  LINK nlohmann_json::nlohmann_json PkgConfig::SQLITE PkgConfig::ZLIB
  COLD_SOURCES formats.cpp import.cpp json_escapes.cpp other_formats.cpp sources.cpp workers.cpp)
