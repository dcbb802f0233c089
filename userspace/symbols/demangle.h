// Turns the names of functions and GPU kernels into forms that people can read.
#pragma once

#include <string>
#include <string_view>

namespace weave::symbols {

// Returns a mangled C++ name as the source code spells it, and any other name unchanged.
std::string demangle(std::string_view name);

// Returns the name without its parameters, and without any suffix that the compiler added.
std::string plain_name(std::string_view demangled);

// Fits a demangled name into `width` columns. It drops the return type, the parameters, the
// template arguments from the innermost out, and namespaces, until it fits.
std::string shorten(std::string_view name, size_t width);

}  // namespace weave::symbols
