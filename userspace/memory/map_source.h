// Finds the memory map that goes with a recording. Another machine's map would give wrong answers
// that look right, so such a map is used only when the user names it.
#pragma once

#include <string>

#include "memory/memory_map.h"
#include "perfdata/reader.h"
#include "perfdata/side_format.h"

namespace weave::memory {

struct FoundMap {
  MemoryMap map;
  std::string source;  // The file that it was read from.
};

// Reads /proc/iomem or a copy of it. Throws Error.
FoundMap read_map(const std::string& iomem_path);

// Reads the map from `iomem_path` if that is not empty. Otherwise it uses the copy in the side file
// or, if the recording was made on this machine, /proc/iomem. Throws Error with the reason if none
// of these will do. A recording in pipe form must have been read up to its first sample, because
// its host is not known before that.
FoundMap find_map(const perfdata::Reader& reader, const std::string& iomem_path,
                  Warnings& warnings);

// Returns this machine's map and GPUs, to be saved in a side file. Throws Error if the kernel hides
// the addresses, as it does from everyone but root.
perfdata::SavedMemoryMap capture_map();

}  // namespace weave::memory
