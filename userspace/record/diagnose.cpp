#include "record/diagnose.h"

#include <sys/stat.h>

#include "base/elf_file.h"
#include "base/error.h"
#include "base/file.h"
#include "emit/adapter_api.h"
#include "record/adapters.h"
#include "record/child.h"
#include "uapi/weave_emit.h"

namespace weave::record {

std::string why_no_adapter(const std::string& program) {
  const std::string path = find_on_path(program);
  struct stat status {};
  if (stat(path.c_str(), &status) == 0 && (status.st_mode & (S_ISUID | S_ISGID)) != 0) {
    return "it is set-user-ID or set-group-ID, and such programs load no adapter. Put the "
           "perf-weave command after it.";
  }
  if (const auto elf = ElfFile::open(path)) {
    const std::vector<std::string> libraries = elf->needed_libraries();
    if (libraries.empty()) return "it is statically linked, so nothing can be loaded into it.";
    for (const std::string& library : libraries) {
      if (library.starts_with("libOpenCL")) {
        return "it failed to start, made no OpenCL call, or brings a libOpenCL that does not load "
               "layers (ocl-icd does from 2.3 on; the one in a vendor's toolkit may not).";
      }
      if (library.starts_with("libamdhip") || library.starts_with("libcuda")) {
        return fmt::format(
            "it ended before it started {}, or this build or that runtime cannot load our adapter; "
            "see 'perf weave doctor'.",
            library);
      }
    }
  }
  return "it made no HIP, CUDA or OpenCL call, or it started its GPU work with a cleared "
         "environment (sudo, env -i, ssh, a container). Move the perf-weave command directly "
         "before the GPU program.";
}

bool has_libweave(uint32_t pid) {
  return read_value(fmt::format("/proc/{}/maps", pid)).find("/libweave.so") != std::string::npos;
}

std::optional<std::string> diagnose(const CheckIns& check_ins, const std::string& program) {
  constexpr const char* kDevice = "/dev/" WEAVE_EMIT_DEVICE;
  if (check_ins.count == 0) {
    return fmt::format("no adapter checked in from {}, so no GPU work was traced. Most likely {}",
                       program, why_no_adapter(program));
  }
  constexpr uint32_t kGpuStreams =
      stream_bit(WEAVE_STREAM_AMD_DISPATCH) | stream_bit(WEAVE_STREAM_AMD_HIP_API) |
      stream_bit(WEAVE_STREAM_AMD_HSA_API) | stream_bit(WEAVE_STREAM_DISPATCH) |
      stream_bit(WEAVE_STREAM_API) | stream_bit(WEAVE_STREAM_COPY);
  const bool had_listener = (check_ins.listened_streams & kGpuStreams) != 0;
  if (check_ins.transport_error == ENOENT) {
    // Without the module, a recorder can still attach by uprobes or user_events.
    if (had_listener) return std::nullopt;
    return fmt::format(
        "GPU work was not traced: {} is missing. Run 'sudo modprobe weave_pmu', or use 'perf weave "
        "record', which needs no module.",
        kDevice);
  }
  if (check_ins.transport_error == EACCES) {
    return fmt::format(
        "GPU work was not traced: no permission to open {}. Join its group, usually 'render'.",
        kDevice);
  }
  if (check_ins.transport_error != 0) {
    return fmt::format("GPU work was not traced: {}: {}", kDevice,
                       strerror(check_ins.transport_error));
  }
  if (!had_listener && !check_ins.listener_came_later) {
    return "nobody recorded the GPU's events. Use: perf record -e 'weave:*' -e 'amdgpu_pmu:*' -- "
           "perf weave run -- CMD";
  }
  return std::nullopt;
}

}  // namespace weave::record
