#include <dlfcn.h>

#include <filesystem>

#include "adapters/common/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "sources/gpus.h"

namespace weave::sources {
namespace {

constexpr const char* kFolderVariable = "WEAVE_PLUGIN_DIR";

std::string other_plugin(const std::string& file) {
  const char* folder = secure_getenv(kFolderVariable);
  const std::string path = folder != nullptr ? fmt::format("{}/{}", folder, file) : "";
  return access(path.c_str(), F_OK) == 0 ? path : "";
}

}  // namespace

std::string plugin_path(const std::string& file) {
  if (std::string other = other_plugin(file); !other.empty()) return other;
  return std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path() /
         "lib/perf-weave" / file;
}

bool has_device_for(const std::string& plugin) {
  return !other_plugin("source-" + plugin + ".so").empty() ||
         access(plugin == "rocm" ? "/dev/kfd" : "/dev/nvidiactl", F_OK) == 0;
}

std::unique_ptr<Source> plugin(const std::string& name, const PluginOptions& options) {
  const std::string path = plugin_path("source-" + name + ".so");
  if (access(path.c_str(), F_OK) != 0)
    throw Error("this build has no {} plugin; run make where its toolkit is installed", name);
  // The job has been forked, and we must not load the adapters that are meant for it.
  unsetenv(adapters::kRocmToolsVariable);
  unsetenv(adapters::kCudaInjectionVariable);
  // Global, as rocprofiler-sdk looks for its runtime by symbol. Never closed: vendors' threads live
  // on.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  void* open = library != nullptr ? dlsym(library, "weave_open_source") : nullptr;
  if (open == nullptr) throw Error("cannot load the {} plugin: {}", name, dlerror());
  return std::unique_ptr<Source>(reinterpret_cast<decltype(&weave_open_source)>(open)(options));
}

}  // namespace weave::sources
