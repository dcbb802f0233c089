#include "symbols/libraries.h"

#include <algorithm>
#include <cctype>
#include <string_view>

#include "base/glob.h"
#include "base/strings.h"

namespace weave::symbols {
namespace {

// The entries of these lists are separated by spaces. The first three are globs on file names.
constexpr const char* kRuntimeLibraries =
    "[vdso] [unknown] [libc] libc.so* libc-* libc.musl* ld-* libpthread* libm.so* libm-* libmvec* "
    "libdl* "
    "librt* libstdc++* libc++* libgcc_s* libweave* perf_weave.* "
    "libOpenCL* libpocl* libLLVM* libclang* libigdrcl* libamdocl* libamdhip* libhsa* "
    "librocprofiler* libamd_comgr* libdrm* "
    "libcuda.* libcudart* libcupti* libnvidia-* libnvrtc* libnvJitLink* libToolsInjection*";
constexpr const char* kCommunicationLibraries =
    "libmpi* libopen-pal* libopen-rte* libpmix* mca_*.so libucp* libuct* libucs* libfabric* "
    "libnccl* librccl* libgloo*";
constexpr const char* kFrameworkLibraries = "libtorch* libc10* libtensorflow*";

constexpr const char* kFrameworkPackages =
    "torch torchvision torchaudio torchdata triton jax jaxlib flax optax tensorflow keras numpy "
    "scipy pandas pyarrow PIL cv2 pyopencl pytools pycuda cupy cupyx numba cuda nvidia mpi4py tqdm "
    "sympy networkx typing_extensions.py";

// The PyTorch profiler cuts each path at sys.path, so there the standard library shows only by
// name.
constexpr const char* kStandardModules =
    "threading.py queue.py selectors.py contextlib.py functools.py enum.py typing.py abc.py "
    "copy.py "
    "os.py socket.py runpy.py random.py inspect.py warnings.py weakref.py _weakrefset.py hmac.py "
    "multiprocessing concurrent asyncio collections importlib logging json";

bool has_word(std::string_view words, std::string_view wanted) {
  while (!words.empty()) {
    if (take_word(words) == wanted) return true;
  }
  return false;
}

// Installed packages lie inside the standard library's folder, but are not part of it.
Library python_library_of(std::string_view path) {
  constexpr std::string_view kPackages = "-packages/";
  const size_t packages = path.rfind(kPackages);
  const bool is_installed = packages != std::string_view::npos;
  if (!is_installed && path.starts_with('/')) {
    const bool is_standard = path.find("/lib/python3") != std::string_view::npos ||
                             path.find("/lib64/python3") != std::string_view::npos;
    return is_standard ? Library::kRuntime : Library::kNone;
  }
  if (is_installed) path.remove_prefix(packages + kPackages.size());
  const std::string_view package = take_until(path, '/');
  if (has_word(kFrameworkPackages, package)) return Library::kFramework;
  const bool is_standard =
      package.starts_with("<frozen") || (!is_installed && has_word(kStandardModules, package));
  return is_standard ? Library::kRuntime : Library::kNone;
}

}  // namespace

bool is_listed(const std::vector<std::string>& globs, const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    // "[vdso]" is a name, although as a glob it would be a set of letters.
    return glob.starts_with('[') ? glob == name
                                 : matches_glob(glob, name) || matches_glob(glob, path);
  });
}

bool is_our_binary(const std::string& path) {
  return std::string_view(path).substr(path.rfind('/') + 1).starts_with("libweave");
}

bool is_python_binary(const std::string& path) {
  std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
  if (name.starts_with("lib")) name.remove_prefix(3);
  constexpr std::string_view kPython = "python";
  return name.starts_with(kPython) && !name.ends_with(".py") &&
         (name == kPython || std::isdigit(static_cast<unsigned char>(name[kPython.size()])) != 0);
}

Library library_of(const std::string& path) {
  static const auto runtimes = split(kRuntimeLibraries, " ");
  static const auto communication = split(kCommunicationLibraries, " ");
  static const auto frameworks = split(kFrameworkLibraries, " ");
  if (is_listed(communication, path)) return Library::kCommunication;
  if (is_listed(runtimes, path) || is_python_binary(path)) return Library::kRuntime;
  return is_listed(frameworks, path) ? Library::kFramework : python_library_of(path);
}

}  // namespace weave::symbols
