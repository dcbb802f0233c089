folder_library(COLD MAY_INCLUDE base counters record adapters/rocm/libraries.h)
