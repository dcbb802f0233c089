#include "adapters/opencl/devices.h"

#include <CL/cl_ext.h>
#include <dirent.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "adapters/common/uuid.h"

namespace weave::opencl {
namespace {

constexpr const char* kPciDevices = "/sys/bus/pci/devices/";

uint32_t index_in_platform(cl_platform_id platform, cl_device_id device) {
  cl_uint count = 0;
  target.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> devices(count);
  if (count > 0)
    target.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, devices.data(), nullptr);
  return static_cast<uint32_t>(std::find(devices.begin(), devices.end(), device) - devices.begin());
}

// Returns an empty string if the device does not give its address.
std::string pci_address(cl_device_id device) {
  cl_device_pci_bus_info_khr pci{};
  if (target.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, nullptr) !=
      CL_SUCCESS) {
    return "";
  }
  char text[40];
  snprintf(text, sizeof text, "%04x:%02x:%02x.%x", pci.pci_domain, pci.pci_bus, pci.pci_device,
           pci.pci_function);
  return text;
}

bool is_amd_pci_device(const std::string& address) {
  FILE* file = fopen((kPciDevices + address + "/vendor").c_str(), "re");
  if (file == nullptr) return false;
  char vendor[8] = "";
  const bool has_read = fgets(vendor, sizeof vendor, file) != nullptr;
  fclose(file);
  return has_read && std::string_view(vendor).starts_with("0x1002");
}

// Returns the PCI domains that have an AMD device in this slot, which is written as ":BUS:DEVICE.".
std::set<std::string> domains_with_amd_device(const char* slot) {
  std::set<std::string> domains;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(kPciDevices), closedir);
  if (!folder) return domains;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string address = entry->d_name;
    const size_t end_of_domain = address.find(slot);
    if (end_of_domain != std::string::npos && is_amd_pci_device(address))
      domains.insert(address.substr(0, end_of_domain));
  }
  return domains;
}

// What CL_DEVICE_TOPOLOGY_AMD returns. Khronos's headers have the query, but not this type.
struct AmdTopology {
  static constexpr cl_uint kOnPcie = 1;
  cl_uint type;
  cl_uchar unused[17];
  cl_uchar bus, device, function;
};

// AMD's own query gives the address without its domain, so we look for that in sysfs. Returns an
// empty string unless exactly one domain fits, since a wrong address would merge two GPUs.
std::string amd_pci_address(cl_device_id device) {
  const auto pci = query<AmdTopology>(target.clGetDeviceInfo, device, CL_DEVICE_TOPOLOGY_AMD);
  if (pci.type != AmdTopology::kOnPcie) return "";
  char slot[16];
  snprintf(slot, sizeof slot, ":%02x:%02x.", pci.bus, pci.device);
  // The function is not looked for, because that of a GPU's partition need not be in sysfs.
  const std::set<std::string> domains = domains_with_amd_device(slot);
  if (domains.size() != 1) return "";
  return *domains.begin() + slot + std::to_string(pci.function);
}

// Returns an empty string if the device gives no UUID, or one of all zeros.
std::string uuid_of(cl_device_id device) {
  using Uuid = std::array<cl_uchar, CL_UUID_SIZE_KHR>;
  const auto uuid = query<Uuid>(target.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
  return uuid != Uuid{} ? adapters::uuid_in_hex(std::as_bytes(std::span(uuid))) : "";
}

// Returns the device's PCI address, or else its UUID, or else an empty string.
std::string hardware_identity(cl_device_id device) {
  const std::string extensions = query_text(target.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  const auto supports = [&](const char* name) {
    return extensions.find(name) != std::string::npos;
  };
  std::string identity;
  if (supports("cl_khr_pci_bus_info")) identity = pci_address(device);
  if (identity.empty() && supports("cl_amd_device_attribute_query"))
    identity = amd_pci_address(device);
  if (identity.empty() && supports("cl_khr_device_uuid")) identity = uuid_of(device);
  return identity;
}

}  // namespace

cl_device_id root_device(cl_device_id device) {
  while (auto* parent =
             query<cl_device_id>(target.clGetDeviceInfo, device, CL_DEVICE_PARENT_DEVICE)) {
    device = parent;
  }
  return device;
}

bool is_on_amd_runtime(cl_device_id device) {
  auto* platform = query<cl_platform_id>(target.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  return query_text(target.clGetPlatformInfo, platform, CL_PLATFORM_NAME) ==
         "AMD Accelerated Parallel Processing";
}

weave_device_record describe_device(cl_device_id device) {
  auto* platform = query<cl_platform_id>(target.clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  weave_device_record record{};
  record.agent_id = index_in_platform(platform, device);

  std::string identity = hardware_identity(device);
  if (identity.empty()) {
    identity = "opencl:" + std::to_string(record.agent_id) + ":" +
               query_text(target.clGetPlatformInfo, platform, CL_PLATFORM_NAME);
  }
  set_text(record.identity, identity.c_str());
  set_text(record.name, query_text(target.clGetDeviceInfo, device, CL_DEVICE_NAME).c_str());
  return record;
}

}  // namespace weave::opencl
