// Names our libraries in this process's environment, which the job inherits.
#pragma once

#include <string>

namespace weave::record {

// Appends to a variable that holds a list with colons, unless the entry is there.
void append_to_list(const char* variable, const std::string& entry, const char* ending = "");

// A list has no way to escape its separators. If the library's folder has one of them in its path,
// this returns a path through a symbolic link in /tmp. Throws Error if it cannot make that link.
std::string path_for_list(const std::string& library, const char* separators = ":");

// Has every process of the job load the library. Throws Error.
void preload(const std::string& library);

}  // namespace weave::record
