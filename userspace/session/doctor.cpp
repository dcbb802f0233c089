#include "session/doctor.h"

#include "base/error.h"
#include "base/file.h"
#include "sources/gpus.h"
#include "sources/uncore.h"

namespace weave::session {
namespace {

class Doctor {
 public:
  explicit Doctor(std::string root) : root_(std::move(root)) {}

  std::vector<Finding> examine() {
    kernel_tools();
    module();
    transports();
    gpus();
    uncore();
    memory_map();
    return findings_;
  }

 private:
  bool may(const std::string& path, int mode = F_OK) const {
    return access((root_ + path).c_str(), mode) == 0;
  }
  std::string value(const std::string& path) const { return read_value(root_ + path); }

  // The first obstacle that holds is the finding.
  using Obstacles = std::initializer_list<std::pair<bool, std::string>>;
  void find(const std::string& capability, Obstacles obstacles, const std::string& otherwise) {
    const auto* first =
        std::ranges::find(obstacles, true, [](const auto& obstacle) { return obstacle.first; });
    findings_.push_back({capability, first == obstacles.end(),
                         first == obstacles.end() ? otherwise : first->second});
  }

  std::string program(const std::string& name) const {
    const char* path = getenv("PATH");
    for (const std::string& folder :
         split(fmt::format("{}:/usr/sbin:/sbin", path != nullptr ? path : ""), ":")) {
      if (std::string file = fmt::format("{}/{}", folder, name); may(file, X_OK)) return file;
    }
    return "";
  }

  bool is_capable(int capability) const {
    const std::string status = value("/proc/self/status");
    std::string_view rest =
        std::string_view(status).substr(std::min(status.size(), status.find("CapEff:")));
    take_word(rest);
    constexpr int kSysAdmin = 21;
    return (to_number(take_word(rest), 16).value_or(0) &
            (uint64_t{1} << kSysAdmin | uint64_t{1} << capability)) != 0;
  }

  void kernel_tools() {
    const std::string perf = program("perf");
    find("perf", {{perf.empty(), "not on PATH; run 'sudo apt install linux-perf'"}}, perf);
    find("perf_event_paranoid",
         {{paranoid_.empty(), "this kernel lacks CONFIG_PERF_EVENTS"},
          {!may_count_all() || (!is_capable(kPerfmon) && paranoid_ != "-1"),
           fmt::format("no permission at {}; use sudo, or sysctl kernel.perf_event_paranoid=-1 (0 "
                       "is enough for counters, 2 for user stacks)",
                       paranoid_)}},
         paranoid_ + (is_capable(kPerfmon) ? ", which does not bind this user" : ""));
    const bool mounted = value("/proc/mounts").find(" tracefs ") != std::string::npos;
    find("tracefs",
         {{value("/proc/filesystems").find("tracefs") == std::string::npos,
           "this kernel lacks CONFIG_TRACING"},
          {!mounted,
           "not mounted; 'sudo perf weave record' mounts it, or run 'sudo mount -t tracefs nodev "
           "/sys/kernel/tracing'"},
          {!may(tracefs_ + "/events", R_OK | X_OK), "no permission to read it; use sudo"}},
         tracefs_);
    find("BPF",
         {{!may("/sys/kernel/btf/vmlinux"),
           "this kernel lacks CONFIG_DEBUG_INFO_BTF, so /proc is read and short processes are "
           "missed"},
          {!is_capable(kBpf),
           "no permission, so /proc is read and short processes are missed; use sudo"}},
         "catches every process");
  }

  bool is_serving() const {
    return std::ranges::any_of(list_folder(root_ + "/proc"), [&](const std::string& pid) {
      const Words words =
          split(to_number(pid) ? value("/proc/" + pid + "/cmdline") : "", {"\0", 1});
      return words.size() > 1 && words[0].ends_with("perf-weave") && words[1] == "serve";
    });
  }

  void module() {
    const std::string release = value("/proc/sys/kernel/osrelease"),
                      modules = "/lib/modules/" + release;
    const bool is_built =
        value(modules + "/modules.dep").find("/weave_pmu.ko") != std::string::npos;
    find("module",
         {{!is_loaded_ && may("/dev/amdgpu_pmu_trace"),
           "AMD's own amdgpu_pmu is loaded, and the two exclude each other; run 'sudo rmmod "
           "amdgpu_pmu'"},
          {!is_loaded_ &&
               (!may("/proc/modules") || value("/proc/sys/kernel/modules_disabled") == "1"),
           "this kernel loads no modules; 'perf weave record' needs none"},
          {!is_loaded_ && is_built, "not loaded; run 'sudo modprobe weave_pmu'"},
          {!is_loaded_,
           "not built for " + release +
               "; install perf-weave-dkms, or run 'sudo dpkg-reconfigure perf-weave-dkms'"}},
         "weave_pmu " + value("/sys/module/weave_pmu/version"));
    find("DKMS and headers",
         {{program("dkms").empty(), "dkms is missing; run 'sudo apt install dkms'"},
          {!may(modules + "/build/Makefile"),
           "no headers; run 'sudo apt install linux-headers-" + release + "'"}},
         "for " + release);
    // The variable's value follows four bytes of attributes.
    const std::string variable =
        value("/sys/firmware/efi/efivars/SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c");
    const bool enforced = (variable.size() > 4 && variable[4] == 1) ||
                          value("/sys/module/module/parameters/sig_enforce") == "Y";
    find("Secure Boot",
         {{enforced && !is_loaded_,
           "on, so the module's key must be enrolled; run 'sudo mokutil --import "
           "/var/lib/dkms/mok.pub' and reboot"}},
         enforced ? "on, and the module is accepted" : "off");
    find("provider",
         {{!is_loaded_, "needs the module"},
          {!is_serving(),
           "not running; run 'sudo systemctl start perf-weave', or 'sudo perf weave serve'"}},
         "running");
  }

  void transports() {
    find("transport: module",
         {{!is_loaded_, "needs the module"},
          {!may("/dev/amdgpu_pmu_trace", R_OK | W_OK),
           "no permission to open /dev/amdgpu_pmu_trace; join the group 'render'"}},
         "/dev/amdgpu_pmu_trace");
    const bool unseen = !may(tracefs_ + "/events", X_OK);
    const auto by_tracefs = [&](const std::string& name, const char* file, const char* option) {
      const std::string path = fmt::format("{}/{}", tracefs_, file);
      find("transport: " + name,
           {{unseen, "needs tracefs"},
            {!may(path), fmt::format("this kernel lacks {}", option)},
            {!may(path, W_OK), "no permission; use sudo"}},
           path);
    };
    by_tracefs("user_events", "user_events_data", "CONFIG_USER_EVENTS");
    by_tracefs("uprobes", "uprobe_events", "CONFIG_UPROBE_EVENTS");
    find("transport: side", {}, "needs no privilege");
  }

  bool has_gpu_of(const char* vendor) const {
    return std::ranges::any_of(list_folder(root_ + "/sys/bus/pci/devices"),
                               [&](const std::string& name) {
                                 const std::string folder = "/sys/bus/pci/devices/" + name,
                                                   kind = value(folder + "/class");
                                 return value(folder + "/vendor") == vendor &&
                                        (kind.starts_with("0x03") || kind.starts_with("0x12"));
                               });
  }

  void gpus() {
    const auto lacks = [](const char* adapter) {
      return access(sources::plugin_path(fmt::format("libweave-{}.so", adapter)).c_str(), F_OK) !=
             0;
    };
    const char* rocm_path = getenv("ROCM_PATH");
    const std::string rocm =
        value(fmt::format("{}/.info/version", rocm_path != nullptr ? rocm_path : "/opt/rocm"));
    find(
        "ROCm",
        {{!may("/dev/kfd") && !has_gpu_of("0x1002"), "there is no AMD GPU"},
         {!may("/dev/kfd"),
          "the driver is not loaded; run 'sudo modprobe amdgpu'. A container needs --device "
          "/dev/kfd"},
         {!may("/dev/kfd", R_OK | W_OK), "no permission to open /dev/kfd; join the group 'render'"},
         {rocm.empty(),
          "not in /opt/rocm; install ROCm 7.0 or later with rocprofiler-sdk, or set ROCM_PATH"},
         {to_number<int>(rocm.substr(0, rocm.find('.'))) < 7,
          fmt::format("{} is too old; install ROCm 7.0 or later", rocm)},
         {lacks("rocm"), "this build has no adapter for it; install rocprofiler-sdk and run make"}},
        rocm);
    const bool restricted =
        value("/proc/driver/nvidia/params").find("RmProfilingAdminOnly: 1") != std::string::npos;
    find("CUDA",
         {{!may("/dev/nvidiactl") && !has_gpu_of("0x10de"), "there is no NVIDIA GPU"},
          {!may("/dev/nvidiactl"),
           "the driver is not loaded; run 'sudo modprobe nvidia' and nvidia-smi. A container needs "
           "--gpus"},
          {lacks("cuda"),
           "this build has no adapter for it; install the CUDA 13 toolkit and run make"},
          {restricted && !is_capable(kPerfmon),
           "no permission for counters, though tracing works; use sudo, or load nvidia with "
           "NVreg_RestrictProfilingToAdminUsers=0"}},
         "tracing and counters");
  }

  bool may_count_all() const {
    return is_capable(kPerfmon) || to_number<int>(paranoid_).value_or(1) <= 0;
  }

  void uncore() {
    const sources::CpuModel cpu = sources::CpuModel::find(root_);
    for (const std::string& pmu : cpu.vendor == "GenuineIntel"
                                      ? Words{"uncore_imc", "power"}
                                      : Words{"amd_l3", "amd_df", "amd_umc", "power"}) {
      const size_t count = sources::Pmu::matching(pmu == "power" ? pmu : pmu + "*", root_).size();
      find("PMU: " + pmu,
           {{count == 0 || !is_supported(cpu, pmu), why_no_pmu(cpu, pmu, root_)},
            {!may_count_all(), "no permission; use sudo, or sysctl kernel.perf_event_paranoid=0"}},
           cpu.describe());
    }
    const std::string why = why_no_hsmp(cpu, root_);
    find("HSMP", {{!why.empty(), why}}, "/dev/hsmp");
  }

  void memory_map() {
    const Words lines = split(value("/proc/iomem"), "\n");
    const auto has_address = [](const std::string& line) {
      return line.substr(0, line.find(':')).find_first_not_of(" 0-") != std::string::npos;
    };
    find("memory map",
         {{lines.empty(),
           "/proc/iomem is missing or hidden, as in a container; give 'perf weave mem' a copy with "
           "--iomem"},
          {std::ranges::none_of(lines, has_address),
           "no permission, so /proc/iomem reads as zeros; use sudo"}},
         fmt::format("{} ranges", lines.size()));
  }

  static constexpr int kPerfmon = 38, kBpf = 39;

  std::string root_;
  std::string paranoid_ = value("/proc/sys/kernel/perf_event_paranoid");
  // Looking under debugfs would mount it there.
  std::string tracefs_ =
      value("/proc/mounts").find(" /sys/kernel/debug/tracing tracefs") != std::string::npos
          ? "/sys/kernel/debug/tracing"
          : "/sys/kernel/tracing";
  bool is_loaded_ = may("/sys/module/weave_pmu");
  std::vector<Finding> findings_;
};

}  // namespace

std::vector<Finding> examine(const std::string& root) { return Doctor(root).examine(); }

}  // namespace weave::session
