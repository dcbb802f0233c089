#include "analysis/own_code.h"

#include "sources/counter_pattern.h"

namespace weave::analysis {
namespace {

using symbols::Frame;
using symbols::kNoStack;
using symbols::StackId;

constexpr uint32_t kNotYet = UINT32_MAX;

constexpr const char* kRuntimes =
    "[vdso] [unknown] libc.so* libc-* libc.musl* ld-* libpthread* libm.so* libm-* libmvec* libdl* "
    "librt* "
    "libstdc++* libc++* libgcc_s* libweave* "
    "libOpenCL* libpocl* libLLVM* libclang* libigdrcl* libamdocl* libamdhip* libhsa* "
    "librocprofiler* libamd_comgr* libdrm* "
    "libcuda.* libcudart* libcupti* libnvidia-* libnvrtc* libnvJitLink*";
constexpr const char* kCommunication =
    "libmpi* libopen-pal* libopen-rte* libpmix* mca_*.so libucp* libuct* libucs* libfabric* "
    "libnccl* librccl* libgloo*";

// Templates and static libraries put a runtime's code into the user's own file.
bool is_runtime_function(std::string_view name) {
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);  // A return type.
  for (const std::string_view start :
       {"std::", "__gnu_cxx::", "__gthread", "__libc_", "__cudart", "libcudart_static",
        "__device_stub", "cudaLaunch", "cudaMemcpy", "weave::Range", "weave_range"}) {
    if (name.starts_with(start)) return true;
  }
  return name == "_start";
}

bool is_python_library(const Frame& frame) {
  const bool installed = frame.file.find("-packages/") != std::string::npos;
  return frame.file.starts_with("<frozen") ||
         (frame.file.find("/lib/python3") != std::string::npos && !installed);
}

bool is_listed(const Words& globs, const std::string& file) {
  const std::string name = file.substr(file.rfind('/') + 1);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return glob.starts_with('[')
               ? glob == name
               : sources::matches_glob(glob, name) || sources::matches_glob(glob, file);
  });
}

}  // namespace

OwnCode::OwnCode(const symbols::Stacks& stacks, Libraries libraries)
    : stacks_(stacks),
      libraries_(std::move(libraries)),
      roles_(stacks.frames().size()),
      where_(stacks.size(), kNotYet) {}

OwnCode::Role OwnCode::role_of(uint32_t id) {
  Role& role = roles_[id];
  if (role != Role::kUnseen) return role;
  const Frame& frame = stacks_.frames()[id];
  if (frame.kind == Frame::Kind::kKernel || frame.kind == Frame::Kind::kTruncated)
    return role = Role::kRuntime;
  if (is_listed(libraries_.keep, frame.file)) return role = Role::kOwn;
  if (is_listed(split(kCommunication, " "), frame.file)) return role = Role::kCommunication;
  const bool runtime = is_listed(libraries_.skip, frame.file) ||
                       is_listed(split(kRuntimes, " "), frame.file) ||
                       (frame.kind == Frame::Kind::kPython ? is_python_library(frame)
                                                           : is_runtime_function(frame.function));
  return role = runtime ? Role::kRuntime : Role::kOwn;
}

uint32_t OwnCode::find(StackId stack) {
  uint32_t native = 0;
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    const uint32_t id = stacks_.top_id(stack);
    if (role_of(id) != Role::kOwn) continue;
    const Frame& frame = stacks_.top(stack);
    if (frame.kind == Frame::Kind::kPython) return id;
    // What has no name in a file that has names is a PLT entry.
    const Frame& inner = stacks_.frames()[native];
    if (native == 0 || (inner.function.empty() && inner.file == frame.file)) native = id;
  }
  return native;
}

uint32_t OwnCode::where(StackId stack) {
  if (where_[stack] == kNotYet) where_[stack] = find(stack);
  return where_[stack];
}

bool OwnCode::is_communication(StackId stack) {
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    if (role_of(stacks_.top_id(stack)) == Role::kCommunication) return true;
  }
  return false;
}

}  // namespace weave::analysis
