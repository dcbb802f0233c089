#include "record/rocm_environment.h"

#include <fmt/core.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "adapters/common/environment.h"
#include "base/error.h"
#include "base/text.h"
#include "counters/sources/plugins.h"
#include "record/job_environment.h"

namespace weave::record {
namespace {

bool is_adapter_exported = false;

// adapters/rocm/loader/loader.cpp says what this is for.
void preload_loader() {
  try {
    preload(sources::plugin_path("libweave-rocm-loader.so"));
  } catch (const Error& error) {
    print_message(
        fmt::format("warning: {}, so a program that brings its own ROCm may abort", error.what()));
  }
}

}  // namespace

// Naming a tool is enough to abort some programs that merely link to HIP. So a machine that has
// nothing to trace is left alone.
void export_rocm_adapter() {
  if (!sources::has_device_for("rocm")) return;
  const std::string path = sources::plugin_path("libweave-rocm.so");
  if (access(path.c_str(), R_OK) != 0) {
    print_message("warning: this build has no ROCm adapter; run make where ROCm 7 is installed");
    return;
  }
  // In a list, the SDK drops whatever follows the last colon.
  append_to_list(adapters::kRocmToolsVariable, path_for_list(path), ":");
  preload_loader();
  is_adapter_exported = true;
}

void explain_early_abort(int status, bool has_used_gpu, const char* flag_to_leave_out) {
  if (!is_adapter_exported || has_used_gpu || status != 128 + SIGABRT) return;
  print_message(fmt::format(
      "note: the command aborted before it used a GPU. If it runs without us, the cause may be two "
      "copies of ROCm in one process, as when a wheel brings its own and the program resets "
      "LD_PRELOAD. See 'perf weave doctor', or leave the ROCm adapter out with {}.",
      flag_to_leave_out));
}

}  // namespace weave::record
