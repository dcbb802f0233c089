// The places to look for a recording's binaries and symbols, besides this machine's own files.
#pragma once

#include <string>

namespace weave::perfdata {
struct SideFile;
}

namespace weave::symbols {

struct Cache;

struct Search {
  const perfdata::SideFile* side = nullptr;
  std::string symfs;  // This folder is a copy of the recorded machine's or container's root.
  // The recorder needs only to unwind while the job runs. With this, no function is named, and the
  // addresses that were looked up are kept for Machine::save_names().
  bool defer_names = false;
  Cache* cache = nullptr;
};

}  // namespace weave::symbols
