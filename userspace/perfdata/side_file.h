// FILE.weave: what a report needs of the recorded machine, and perf does not save.
// Documentation/abi.md has the format.
#pragma once

#include <optional>
#include <set>

#include "perfdata/reader.h"

namespace weave::perfdata {

struct SideFile {
  std::string iomem;
  std::set<std::string> gpus;  // PCI addresses.
};

std::string side_file_path(std::string recording);

// Ties the side file to the finished recording at that path.
void write_side_file(const std::string& recording, const SideFile& side);

// Nothing if there is none; with a warning, if it is damaged or another recording's.
std::optional<SideFile> read_side_file(const Reader& reader, const std::string& path,
                                       Warnings& warnings);

}  // namespace weave::perfdata
