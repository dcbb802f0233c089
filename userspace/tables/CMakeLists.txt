folder_library(MAY_INCLUDE base perfdata timeline analysis LINK PkgConfig::SQLITE)
