#pragma once

#include <string>
#include <string_view>

namespace weave::symbols {

// A C++ name as its source has it. Any other name comes back as it is.
std::string demangle(std::string_view name);

// A function as people name it: with no parameters, and no suffix of the compiler's.
std::string plain_name(std::string_view demangled);

// Fits a demangled name into `width` columns. It gives up the return type, the parameters, the
// template arguments from the innermost out, and namespaces, until it fits.
std::string shorten(std::string_view name, size_t width);

}  // namespace weave::symbols
