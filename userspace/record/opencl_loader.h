// Finds the OpenCL loader that programs get, as ld.so would.
#pragma once

#include <optional>
#include <string>

namespace weave::record {

struct OpenclLoader {
  std::string path;
  bool loads_layers = false;  // The adapter is a layer.
};

// `root` goes before every path.
std::optional<OpenclLoader> find_opencl_loader(const std::string& root = "");

}  // namespace weave::record
