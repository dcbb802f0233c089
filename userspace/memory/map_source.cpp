#include "memory/map_source.h"

#include <sys/utsname.h>

#include <filesystem>

#include "base/saved_text.h"

namespace weave::memory {
namespace {

constexpr const char* kIomem = "/proc/iomem";

std::string read_text(const std::string& path) {
  return read_saved_text(path, "a copy of /proc/iomem");
}

// Display controllers, and AMD's Instinct parts, which call themselves accelerators.
std::set<std::string> gpus_here() {
  std::set<std::string> gpus;
  std::error_code none;
  for (const auto& device : std::filesystem::directory_iterator("/sys/bus/pci/devices", none)) {
    const std::string pci_class = read_file(device.path() / "class").value_or("");
    if (pci_class.starts_with("0x03") ||
        (pci_class.starts_with("0x12") && read_file(device.path() / "vendor") == "0x1002\n")) {
      gpus.insert(device.path().filename());
    }
  }
  return gpus;
}

void check_recorded_here(const perfdata::Reader& reader, Warnings& warnings) {
  const perfdata::Metadata& meta = reader.meta();
  utsname here{};
  uname(&here);
  if (meta.hostname != here.nodename || meta.arch != here.machine) {
    throw Error(
        "{} has no saved memory map, and {}. Run 'sudo cat /proc/iomem >FILE' on the recorded "
        "machine, and pass --iomem FILE.",
        reader.name(),
        meta.hostname.empty()
            ? std::string("does not say where it was recorded")
            : fmt::format("was recorded on another host ({}, {})", meta.hostname, meta.arch));
  }
  if (meta.os_release != here.release) {
    warnings.push_back(
        fmt::format("this host has booted another kernel since the recording ({}), so its memory "
                    "map may have changed",
                    meta.os_release));
  }
}

}  // namespace

FoundMap read_map(const std::string& iomem_path) {
  return {MemoryMap(parse_iomem(read_text(iomem_path), iomem_path),
                    iomem_path == kIomem ? gpus_here() : std::set<std::string>()),
          iomem_path};
}

FoundMap find_map(const perfdata::Reader& reader, const std::string& iomem_path,
                  Warnings& warnings) {
  if (!iomem_path.empty()) return read_map(iomem_path);
  const std::string path = side::path_for(reader.name());
  if (const auto side = perfdata::read_side_file(reader, path, warnings);
      side && !side->iomem.empty()) {
    return {MemoryMap(parse_iomem(side->iomem, path), side->gpus), path};
  }
  check_recorded_here(reader, warnings);
  return read_map(kIomem);
}

perfdata::SideFile capture_map() {
  perfdata::SideFile side;
  side.iomem = read_text(kIomem);
  side.gpus = gpus_here();
  parse_iomem(side.iomem, kIomem);
  return side;
}

}  // namespace weave::memory
