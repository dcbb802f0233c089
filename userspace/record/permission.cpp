#include "record/permission.h"

#include <fmt/core.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/capabilities.h"
#include "base/file.h"
#include "base/strings.h"
#include "record/packages.h"
#include "record/perf_program.h"
#include "record/tracefs.h"

namespace weave::record {
namespace {

// If it returns false, errno says why.
bool can_open_cpu_clock(bool with_kernel, bool with_build_ids = false) {
  perf_event_attr attr{};
  attr.size = PERF_ATTR_SIZE_VER5;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = PERF_COUNT_SW_CPU_CLOCK;
  attr.disabled = 1;
  attr.exclude_kernel = attr.exclude_hv = with_kernel ? 0 : 1;
  attr.build_id = with_build_ids ? 1 : 0;
  const Fd event(static_cast<int>(syscall(SYS_perf_event_open, &attr, /*pid=*/0, /*cpu=*/-1,
                                          /*group_fd=*/-1, PERF_FLAG_FD_CLOEXEC)));
  return static_cast<bool>(event);
}

Capabilities own_capabilities() { return Capabilities(read_value("/proc/self/status")); }

// We apply the kernel's rule ourselves rather than open a tracepoint to see, because closing one
// waits for an RCU grace period.
bool may_read_tracepoints(const std::string& paranoid) {
  return paranoid == "-1" || own_capabilities().has_or_is_admin(Capability::kPerfmon);
}

}  // namespace

Permission find_permission() {
  const PerfProgram& perf = chosen_perf();
  if (!perf.works())
    return {PerfAccess::kNone, fmt::format("{}; {}", perf.problem, how_to_install(Package::kPerf))};
  const std::string paranoid = read_value("/proc/sys/kernel/perf_event_paranoid");
  const auto lower_paranoid_to = [&](int level) {
    return fmt::format("use sudo, or sysctl kernel.perf_event_paranoid={} (it is {})", level,
                       paranoid);
  };
  if (!can_open_cpu_clock(/*with_kernel=*/false)) {
    if (to_number<int>(paranoid) > 2 && geteuid() != 0)
      return {PerfAccess::kNone, lower_paranoid_to(2)};
    return {PerfAccess::kNone,
            fmt::format("perf_event_open: {}; a container needs CAP_PERFMON", strerror(errno))};
  }
  if (!can_open_cpu_clock(/*with_kernel=*/true))
    return {PerfAccess::kUserSamples, "tracepoints need root; use sudo"};
  if (!may_read_tracepoints(paranoid)) return {PerfAccess::kKernelSamples, lower_paranoid_to(-1)};
  if (access(tracefs_path("events").c_str(), R_OK | X_OK) != 0) {
    return {PerfAccess::kKernelSamples,
            "tracefs cannot be read; use sudo, and mount -t tracefs nodev /sys/kernel/tracing"};
  }
  return {.access = PerfAccess::kTracepoints,
          .remedy = perf.has_tracepoints ? "" : "this perf was built without libtraceevent",
          .may_lock_any_memory = paranoid == "-1" || own_capabilities().has(Capability::kIpcLock)};
}

bool kernel_records_build_ids() {
  return can_open_cpu_clock(/*with_kernel=*/false, /*with_build_ids=*/true);
}

}  // namespace weave::record
