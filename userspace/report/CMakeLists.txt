folder_library(COLD MAY_INCLUDE base symbols analysis memory LINK nlohmann_json::nlohmann_json)
