// The built-in lists of files that are not the user's own code.
#pragma once

#include <string>
#include <vector>

namespace weave::symbols {

enum class Library {
  kNone,
  kRuntime,        // Of C, C++, Python or a GPU.
  kCommunication,  // Ranks wait for each other through these.
  kFramework,      // Such as PyTorch or NumPy.
};

// Takes the path of a binary or of a Python file.
Library library_of(const std::string& path);

// Whether the path is that of a program or a library with CPython's interpreter in it.
bool is_python_binary(const std::string& path);

// Whether the path is that of libweave or of an adapter.
bool is_our_binary(const std::string& path);

// Whether any of the globs matches the path, or its last part.
bool is_listed(const std::vector<std::string>& globs, const std::string& path);

}  // namespace weave::symbols
