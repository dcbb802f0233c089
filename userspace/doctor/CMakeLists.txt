folder_library(COLD MAY_INCLUDE base counters)
