#include "adapters/opencl/devices.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>
#include <vector>

namespace weave::opencl {
namespace {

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

// Returns an empty string if the device gives no UUID, or one of all zeros.
std::string uuid_in_hex(cl_device_id device) {
  using Uuid = std::array<cl_uchar, CL_UUID_SIZE_KHR>;
  const auto uuid = query<Uuid>(target.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
  if (uuid == Uuid{}) return "";
  char text[2 * CL_UUID_SIZE_KHR + 1];
  for (size_t i = 0; i < uuid.size(); ++i) snprintf(&text[2 * i], 3, "%02x", uuid[i]);
  return text;
}

// Returns the device's PCI address, or else its UUID, or else an empty string.
std::string hardware_identity(cl_device_id device) {
  const std::string extensions = query_text(target.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  const auto supports = [&](const char* name) {
    return extensions.find(name) != std::string::npos;
  };
  std::string identity;
  if (supports("cl_khr_pci_bus_info")) identity = pci_address(device);
  if (identity.empty() && supports("cl_khr_device_uuid")) identity = uuid_in_hex(device);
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
