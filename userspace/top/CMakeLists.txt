folder_library(COLD MAY_INCLUDE base perfdata symbols timeline analysis report)
