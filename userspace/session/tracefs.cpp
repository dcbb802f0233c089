#include "session/tracefs.h"

#include <linux/magic.h>
#include <linux/perf_event.h>
#include <sys/mount.h>
#include <sys/statfs.h>
#include <sys/syscall.h>

#include "base/error.h"
#include "base/file.h"
#include "base/words.h"
#include "session/diagnose.h"

namespace weave::session {
namespace {

bool can_open(uint32_t type, uint64_t config, bool with_kernel) {
  perf_event_attr attr{};
  attr.size = PERF_ATTR_SIZE_VER5;
  attr.type = type;
  attr.config = config;
  attr.disabled = 1;
  attr.exclude_kernel = attr.exclude_hv = with_kernel ? 0 : 1;
  return static_cast<bool>(
      Fd(static_cast<int>(syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC))));
}

// Opening one to find out would cost a grace period to close it.
bool may_read_tracepoints(const std::string& paranoid) {
  const std::string status = read_value("/proc/self/status");
  std::string_view rest =
      std::string_view(status).substr(std::min(status.size(), status.find("CapEff:")));
  take_word(rest);
  constexpr uint64_t kSysAdminOrPerfmon = uint64_t{1} << 21 | uint64_t{1} << 38;
  return paranoid == "-1" || (to_number(take_word(rest), 16).value_or(0) & kSysAdminOrPerfmon) != 0;
}

}  // namespace

std::string tracefs_path(const std::string& file) {
  static const std::string folder = [] {
    constexpr const char* kUsual = "/sys/kernel/tracing";
    for (const char* place : {kUsual, "/sys/kernel/debug/tracing"}) {
      struct statfs status {};
      if (statfs(place, &status) == 0 && status.f_type == TRACEFS_MAGIC) return place;
    }
    mount("nodev", kUsual, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
    return kUsual;
  }();
  return folder + "/" + file;
}

std::string tracepoint_format(const std::string& name) {
  std::string_view event = name;
  const std::string_view system = take_until(event, ':');
  return read_value(tracefs_path(fmt::format("events/{}/{}/format", system, event)));
}

Permission find_permission() {
  if (access(find_on_path("perf").c_str(), X_OK) != 0)
    return {PerfAccess::kNone, "perf is not on PATH; install linux-perf"};
  const std::string paranoid = read_value("/proc/sys/kernel/perf_event_paranoid");
  const auto lower_to = [&](int level) {
    return fmt::format("use sudo, or sysctl kernel.perf_event_paranoid={} (it is {})", level,
                       paranoid);
  };
  if (!can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, false)) {
    if (to_number<int>(paranoid) > 2 && geteuid() != 0) return {PerfAccess::kNone, lower_to(2)};
    return {PerfAccess::kNone,
            fmt::format("perf_event_open: {}; a container needs CAP_PERFMON", strerror(errno))};
  }
  if (!can_open(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK, true))
    return {PerfAccess::kUserSamples, "tracepoints need root; use sudo"};
  if (!may_read_tracepoints(paranoid)) return {PerfAccess::kKernelSamples, lower_to(-1)};
  if (access(tracefs_path("events").c_str(), R_OK | X_OK) != 0) {
    return {PerfAccess::kKernelSamples,
            "tracefs cannot be read; use sudo, and mount -t tracefs nodev /sys/kernel/tracing"};
  }
  return {PerfAccess::kTracepoints, ""};
}

}  // namespace weave::session
