#include "adapters/opencl/devices.h"

#include <CL/cl_ext.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

namespace weave::opencl {
namespace {

uint32_t place_in(cl_platform_id platform, cl_device_id device) {
  cl_uint count = 0;
  target.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count);
  std::vector<cl_device_id> all(count);
  if (count > 0) target.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, all.data(), nullptr);
  return static_cast<uint32_t>(std::find(all.begin(), all.end(), device) - all.begin());
}

std::string hardware_identity(cl_device_id device) {
  const std::string extensions = query_text(target.clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  std::array<char, 40> text{};
  if (extensions.find("cl_khr_pci_bus_info") != std::string::npos) {
    cl_device_pci_bus_info_khr pci{};
    if (target.clGetDeviceInfo(device, CL_DEVICE_PCI_BUS_INFO_KHR, sizeof pci, &pci, nullptr) ==
        CL_SUCCESS) {
      snprintf(text.data(), text.size(), "%04x:%02x:%02x.%x", pci.pci_domain, pci.pci_bus,
               pci.pci_device, pci.pci_function);
      return text.data();
    }
  }
  if (extensions.find("cl_khr_device_uuid") != std::string::npos) {
    using Uuid = std::array<cl_uchar, CL_UUID_SIZE_KHR>;
    const auto uuid = query<Uuid>(target.clGetDeviceInfo, device, CL_DEVICE_UUID_KHR);
    for (size_t i = 0; uuid != Uuid{} && i < uuid.size(); ++i) {
      snprintf(&text[2 * i], 3, "%02x", uuid[i]);
    }
  }
  return text.data();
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
  record.agent_id = place_in(platform, device);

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
