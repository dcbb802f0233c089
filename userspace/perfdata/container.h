// Opens a recording in any of its forms: a file, a pipe, or the folder of `perf record --threads`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "perfdata/metadata.h"
#include "perfdata/stream.h"

namespace weave::perfdata {

struct Part {
  std::string name;
  Mapping mapping;
  std::unique_ptr<Stream> records;
};

struct Container {
  std::string name;  // For messages.
  const char* form = "file";
  std::vector<Part> parts;
  bool has_path = false;  // It is stored under `name`.
  bool cut_off = false;
};

// "-" is standard input. Reads the header, and the metadata that does not come as records.
Container open_container(const std::string& path, Metadata& meta, Warnings& warnings);

}  // namespace weave::perfdata
