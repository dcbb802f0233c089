// The checks. Each tests one capability's requirements in turn, and reports the first that is not
// met. To add a check, write such a function and call it from examine().
#include "doctor/doctor.h"

#include <fmt/core.h>

#include <cstdlib>
#include <string_view>

#include "base/error.h"
#include "base/own_command.h"
#include "base/strings.h"
#include "counters/sources/processes.h"
#include "counters/sources/uncore.h"
#include "counters/sources/uncore_diagnosis.h"
#include "doctor/checks.h"
#include "doctor/local_system.h"
#include "record/child.h"
#include "record/packages.h"
#include "record/perf_program.h"
#include "record/wait_tracer.h"

namespace weave::doctor {
namespace {

constexpr std::string_view kTraceDevice = "/dev/amdgpu_pmu_trace";

using record::how_to_install;
using record::Package;

Verdict check_perf(const LocalSystem& host) {
  const std::string remedy = how_to_install(Package::kPerf, host.root());
  // The programs in a copy of another machine's files are not run.
  if (host.is_copy()) {
    const std::string path = host.find_program("perf");
    return path.empty() ? fail("perf is not on PATH; " + remedy)
                        : pass(path + ", which was not run");
  }
  const record::PerfProgram& perf = record::chosen_perf();
  const std::string why_unfit = record::why_system_perf_is_unfit();
  if (!perf.works()) return fail(fmt::format("{}; {}", perf.problem, remedy));
  if (!perf.has_tracepoints)
    return fail(why_unfit + "; 'perf weave record' does without, and the bundle has a better perf");
  const std::string found =
      fmt::format("{}, version {}", record::find_on_path(perf.command), perf.version);
  return pass(why_unfit.empty() ? found : fmt::format("{}: our own, as {}", found, why_unfit));
}

Verdict check_paranoid(const LocalSystem& host) {
  const std::string level = host.perf_event_paranoid();
  if (level.empty()) return fail("this kernel lacks CONFIG_PERF_EVENTS");
  if (host.has_capability(Capability::kPerfmon))
    return pass(level + ", which does not bind this user");
  if (level == "-1") return pass(level);
  return fail(
      fmt::format("no permission at {}; use sudo, or sysctl kernel.perf_event_paranoid=-1 (0 is "
                  "enough for counters, 2 for user stacks)",
                  level));
}

Verdict check_tracefs(const LocalSystem& host) {
  if (!host.file_contains("/proc/filesystems", "tracefs"))
    return fail("this kernel lacks CONFIG_TRACING");
  if (!host.file_contains("/proc/mounts", " tracefs "))
    return fail(
        "not mounted; 'sudo perf weave record' mounts it, or run 'sudo mount -t tracefs nodev "
        "/sys/kernel/tracing'");
  if (!host.may_access(host.tracefs() + "/events", R_OK | X_OK))
    return fail("no permission to read it; use sudo");
  return pass(host.tracefs());
}

Verdict check_bpf(const LocalSystem& host) {
  if (!host.exists("/sys/kernel/btf/vmlinux"))
    return fail(
        "this kernel lacks CONFIG_DEBUG_INFO_BTF, so /proc is read and short processes are missed");
  if (!host.has_capability(Capability::kBpf))
    return fail("no permission, so /proc is read and short processes are missed; use sudo");
  if (host.is_copy()) return pass("allowed; the programs were not loaded");
  // Both sets of programs are attached as `record` would do it, but follow no process.
  std::string caveat;
  try {
    caveat = sources::processes_by_bpf({})->caveat();
  } catch (const Error& error) {
    return fail(fmt::format("{}, so /proc is read and short processes are missed", error.what()));
  }
  try {
    record::WaitTracer::open({}, [](Bytes) {});
  } catch (const Error& error) {
    return fail(fmt::format("{}, so waits cost more and get short stacks", error.what()));
  }
  return pass("loaded; catches every process and every wait" +
              (caveat.empty() ? "" : "; " + caveat));
}

Verdict check_module(const LocalSystem& host, const std::string& release) {
  if (host.is_module_loaded())
    return pass("weave_pmu " + host.read("/sys/module/weave_pmu/version"));
  if (host.exists(kTraceDevice))
    return fail(
        "AMD's own amdgpu_pmu is loaded, and the two exclude each other; run 'sudo rmmod "
        "amdgpu_pmu'");
  if (!host.exists("/proc/modules") || host.read("/proc/sys/kernel/modules_disabled") == "1")
    return fail("this kernel loads no modules; 'perf weave record' needs none");
  if (host.file_contains(fmt::format("/lib/modules/{}/modules.dep", release), "/weave_pmu.ko"))
    return fail("not loaded; run 'sudo modprobe weave_pmu'");
  return fail(fmt::format(
      "not built for {}; install perf-weave-dkms, or run 'sudo dkms autoinstall'", release));
}

Verdict check_dkms(const LocalSystem& host, const std::string& release) {
  if (!host.exists("/proc/modules")) return fail("this kernel loads no modules");
  if (host.find_program("dkms").empty())
    return fail("dkms is missing; " + how_to_install(Package::kDkms, host.root()));
  if (!host.exists(fmt::format("/lib/modules/{}/build/Makefile", release)))
    return fail("no headers; " + how_to_install(Package::kKernelHeaders, host.root()));
  return pass("for " + release);
}

Verdict check_secure_boot(const LocalSystem& host) {
  if (!host.enforces_module_signatures()) return pass("off");
  if (host.is_module_loaded()) return pass("on, and the module is accepted");
  return fail(
      "on, so the module's key must be enrolled; run 'sudo mokutil --import /var/lib/dkms/mok.pub' "
      "and reboot");
}

Verdict check_provider(const LocalSystem& host) {
  if (!host.is_module_loaded()) return fail("needs the module");
  if (!host.is_serve_running())
    return fail("not running; run 'sudo systemctl start perf-weave', or 'sudo perf weave serve'");
  return pass("running");
}

Verdict check_module_transport(const LocalSystem& host) {
  if (!host.is_module_loaded()) return fail("needs the module");
  if (!host.may_access(kTraceDevice, R_OK | W_OK))
    return fail("no permission to open /dev/amdgpu_pmu_trace; join the group 'render'");
  return pass(kTraceDevice);
}

// Checks a transport that writes to `file` in tracefs, which exists if the kernel has `option`.
Verdict check_tracefs_transport(const LocalSystem& host, const char* file, const char* option) {
  const std::string tracefs = host.tracefs();
  const std::string path = fmt::format("{}/{}", tracefs, file);
  if (!host.may_access(tracefs + "/events", X_OK)) return fail("needs tracefs");
  if (!host.exists(path)) return fail(fmt::format("this kernel lacks {}", option));
  if (!host.may_access(path, W_OK)) return fail("no permission; use sudo");
  return pass(path);
}

Verdict check_pmu(const LocalSystem& host, const sources::CpuModel& cpu, const std::string& pmu) {
  if (const std::string reason = why_no_pmu(cpu, pmu, host.root()); !reason.empty())
    return fail(reason);
  if (!host.may_count_cpu_wide())
    return fail("no permission; use sudo, or sysctl kernel.perf_event_paranoid=0");
  return pass(cpu.describe());
}

Verdict check_hsmp(const LocalSystem& host, const sources::CpuModel& cpu) {
  const std::string reason = why_no_hsmp(cpu, host.root());
  return reason.empty() ? pass("/dev/hsmp") : fail(reason);
}

// The kernel shows every address in /proc/iomem as 0 to a user without privilege.
Verdict check_memory_map(const LocalSystem& host) {
  const std::vector<std::string> lines = split(host.read("/proc/iomem"), "\n");
  if (lines.empty())
    return fail(
        "/proc/iomem is missing or hidden, as in a container; give 'perf weave mem' a copy with "
        "--iomem");
  for (const std::string_view line : lines) {
    const std::string_view range = line.substr(0, line.find(':'));
    if (range.find_first_not_of(" 0-") != std::string_view::npos)
      return pass(fmt::format("{} ranges", lines.size()));
  }
  return fail("no permission, so /proc/iomem reads as zeros; use sudo");
}

}  // namespace

std::vector<Finding> examine(const std::string& root) {
  const LocalSystem host(root);
  std::vector<Finding> findings;
  const auto add = [&](std::string_view capability, const Verdict& verdict) {
    findings.push_back({std::string(capability), verdict.ok, with_own_command(verdict.text)});
  };

  add("perf", check_perf(host));
  add("perf_event_paranoid", check_paranoid(host));
  add("tracefs", check_tracefs(host));
  add("BPF", check_bpf(host));

  const std::string release = host.read("/proc/sys/kernel/osrelease");
  add("module", check_module(host, release));
  add("DKMS and headers", check_dkms(host, release));
  add("Secure Boot", check_secure_boot(host));
  add("provider", check_provider(host));

  add("transport: shm", pass("needs no privilege"));
  add("transport: module", check_module_transport(host));
  add("transport: user_events",
      check_tracefs_transport(host, "user_events_data", "CONFIG_USER_EVENTS"));
  add("transport: uprobes", check_tracefs_transport(host, "uprobe_events", "CONFIG_UPROBE_EVENTS"));
  add("transport: side", pass("needs no privilege"));

  add("ROCm", check_rocm(host));
  add("CUDA", check_cuda(host));
  add("OpenCL", check_opencl(host));

  const sources::CpuModel cpu = sources::CpuModel::find(root);
  for (const std::string& pmu : expected_pmus(cpu, root))
    add("PMU: " + pmu, check_pmu(host, cpu, pmu));
  const bool is_x86 = !cpu.vendor.empty();
  if (is_x86) add("HSMP", check_hsmp(host, cpu));

  add("memory map", check_memory_map(host));
  return findings;
}

}  // namespace weave::doctor
