#include "memory/map_source.h"

#include <sys/utsname.h>

#include <set>

#include "base/saved_text.h"
#include "perfdata/side_file.h"

namespace weave::memory {
namespace {

constexpr const char* kIomem = "/proc/iomem";
constexpr const char* kPciDevices = "/sys/bus/pci/devices";
constexpr const char* kDisplayClass = "0x03";
constexpr const char* kAcceleratorClass = "0x12";
constexpr const char* kAmdVendor = "0x1002";

std::string read_iomem_text(const std::string& path) {
  return read_saved_text(path, "a copy of /proc/iomem");
}

// Returns the PCI address of each GPU. Most GPUs have the class of display controllers, but AMD's
// Instinct parts have that of accelerators.
std::set<std::string> local_gpus() {
  std::set<std::string> gpus;
  for (const std::string& address : list_folder(kPciDevices)) {
    const std::string device = fmt::format("{}/{}", kPciDevices, address);
    const std::string pci_class = read_value(device + "/class");
    if (pci_class.starts_with(kDisplayClass) || (pci_class.starts_with(kAcceleratorClass) &&
                                                 read_value(device + "/vendor") == kAmdVendor)) {
      gpus.insert(address);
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
  return {MemoryMap(parse_iomem(read_iomem_text(iomem_path), iomem_path),
                    iomem_path == kIomem ? local_gpus() : std::set<std::string>()),
          iomem_path};
}

FoundMap find_map(const perfdata::Reader& reader, const std::string& iomem_path,
                  Warnings& warnings) {
  if (!iomem_path.empty()) return read_map(iomem_path);
  const std::string path = perfdata::side_file_path(reader.name());
  if (const auto side = perfdata::read_side_file(reader, path, warnings);
      side && !side->memory_map.iomem.empty()) {
    return {MemoryMap(parse_iomem(side->memory_map.iomem, path), side->memory_map.gpus), path};
  }
  check_recorded_here(reader, warnings);
  return read_map(kIomem);
}

perfdata::SavedMemoryMap capture_map() {
  perfdata::SavedMemoryMap map = {.iomem = read_iomem_text(kIomem), .gpus = local_gpus()};
  parse_iomem(map.iomem, kIomem);  // This throws if every address is hidden as zero.
  return map;
}

}  // namespace weave::memory
