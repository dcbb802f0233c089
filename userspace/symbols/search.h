// The places to look for a recording's binaries and symbols, besides this machine's own files.
#pragma once

#include <string>

namespace weave::perfdata {
struct SideFile;
}

namespace weave::symbols {

struct Search {
  const perfdata::SideFile* side = nullptr;
  std::string symfs;  // This folder is a copy of the recorded machine's or container's root.
};

}  // namespace weave::symbols
