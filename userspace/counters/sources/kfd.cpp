#include "counters/sources/kfd.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdint>

#include "base/file.h"

namespace weave::sources {

bool kfd_has_profiler() {
  constexpr uint32_t kFirstMinorWithProfiler = 23;
  struct {
    uint32_t major, minor;
  } version{};
  constexpr unsigned long kGetVersion = _IOR('K', 1, version);  // AMDKFD_IOC_GET_VERSION
  const Fd kfd(open("/dev/kfd", O_RDWR | O_CLOEXEC));
  if (!kfd || ioctl(kfd.get(), kGetVersion, &version) != 0) return false;
  // AMD's DKMS driver has the ioctl in older versions too. Only that driver has a version file.
  return version.minor >= kFirstMinorWithProfiler ||
         access("/sys/module/amdgpu/version", F_OK) == 0;
}

}  // namespace weave::sources
