folder_library(MAY_INCLUDE base perfdata symbols timeline analysis LINK PkgConfig::SQLITE)
