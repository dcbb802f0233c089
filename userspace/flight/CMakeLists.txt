folder_library(MAY_INCLUDE base perfdata)
