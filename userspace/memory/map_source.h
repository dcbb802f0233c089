// Where a recording's memory map comes from. It is never silently another machine's.
#pragma once

#include "memory/memory_map.h"
#include "perfdata/reader.h"
#include "perfdata/side_file.h"

namespace weave::memory {

struct FoundMap {
  MemoryMap map;
  std::string source;  // The file that it was read from.
};

FoundMap read_map(const std::string& iomem_path);

// `iomem_path` if it is not empty, else the copy in the side file, else this machine's map if the
// recording was made here. Throws Error with the reason if there is none. A pipe must have been
// read up to its first sample.
FoundMap find_map(const perfdata::Reader& reader, const std::string& iomem_path,
                  Warnings& warnings);

// This machine's map and GPUs, for a side file. Throws Error if the map is hidden.
perfdata::SideFile capture_map();

}  // namespace weave::memory
