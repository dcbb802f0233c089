#include "analysis/own_code.h"

#include <string_view>

#include "base/glob.h"
#include "base/strings.h"

namespace weave::analysis {
namespace {

using symbols::Frame;
using symbols::kNoStack;
using symbols::StackId;

constexpr uint32_t kNotYetKnown = UINT32_MAX;

// These are globs on file names, separated by spaces.
constexpr const char* kRuntimeLibraries =
    "[vdso] [unknown] libc.so* libc-* libc.musl* ld-* libpthread* libm.so* libm-* libmvec* libdl* "
    "librt* libstdc++* libc++* libgcc_s* libweave* "
    "libOpenCL* libpocl* libLLVM* libclang* libigdrcl* libamdocl* libamdhip* libhsa* "
    "librocprofiler* libamd_comgr* libdrm* "
    "libcuda.* libcudart* libcupti* libnvidia-* libnvrtc* libnvJitLink*";
constexpr const char* kCommunicationLibraries =
    "libmpi* libopen-pal* libopen-rte* libpmix* mca_*.so libucp* libuct* libucs* libfabric* "
    "libnccl* librccl* libgloo*";

// Templates and static libraries put a runtime's code into the user's own file, so such functions
// can be told only by their names.
bool is_runtime_function(std::string_view name) {
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);  // A template's name starts with its return type.
  for (const std::string_view prefix :
       {"std::", "__gnu_cxx::", "__gthread", "__libc_", "__cudart", "libcudart_static",
        "__device_stub", "cudaLaunch", "cudaMemcpy", "weave::Range", "weave_range"}) {
    if (name.starts_with(prefix)) return true;
  }
  return name == "_start";
}

// Installed packages lie inside the standard library's folder, but are not part of it.
bool is_python_standard_library(const std::string& file) {
  const bool is_installed_package = file.find("-packages/") != std::string::npos;
  return file.starts_with("<frozen") ||
         (file.find("/lib/python3") != std::string::npos && !is_installed_package);
}

bool is_listed(const std::vector<std::string>& globs, const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  for (const std::string& glob : globs) {
    // "[vdso]" is a name, although as a glob it would be a set of letters.
    const bool matches =
        glob.starts_with('[') ? glob == name : matches_glob(glob, name) || matches_glob(glob, path);
    if (matches) return true;
  }
  return false;
}

}  // namespace

OwnCode::OwnCode(const symbols::Stacks& stacks, const Libraries& libraries)
    : stacks_(stacks),
      libraries_(libraries),
      runtime_globs_(split(kRuntimeLibraries, " ")),
      communication_globs_(split(kCommunicationLibraries, " ")),
      role_by_frame_(stacks.frames().size(), Role::kNotYetKnown),
      own_frame_by_stack_(stacks.size(), kNotYetKnown) {}

OwnCode::~OwnCode() = default;

OwnCode::Role OwnCode::classify(const Frame& frame) const {
  if (frame.kind == Frame::Kind::kKernel || frame.kind == Frame::Kind::kTruncated)
    return Role::kRuntime;
  if (is_listed(libraries_.keep, frame.file)) return Role::kOwn;
  if (is_listed(communication_globs_, frame.file)) return Role::kCommunication;
  if (is_listed(libraries_.skip, frame.file) || is_listed(runtime_globs_, frame.file))
    return Role::kRuntime;
  const bool is_runtime = frame.kind == Frame::Kind::kPython
                              ? is_python_standard_library(frame.file)
                              : is_runtime_function(frame.function);
  return is_runtime ? Role::kRuntime : Role::kOwn;
}

OwnCode::Role OwnCode::role_of(uint32_t frame_id) {
  Role& role = role_by_frame_[frame_id];
  if (role == Role::kNotYetKnown) role = classify(stacks_.frames()[frame_id]);
  return role;
}

// The answer is the innermost Python function of the user's, if there is one, because the native
// frames inside that are the interpreter's or an extension's. Otherwise it is the innermost native
// function of the user's.
uint32_t OwnCode::find_own_frame(StackId stack) {
  uint32_t native = kNoFrame;
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    const uint32_t frame_id = stacks_.top_id(stack);
    if (role_of(frame_id) != Role::kOwn) continue;
    const Frame& frame = stacks_.top(stack);
    if (frame.kind == Frame::Kind::kPython) return frame_id;
    // A nameless frame that was called from the same file is probably a PLT entry. Its caller says
    // more.
    const Frame& chosen = stacks_.frames()[native];
    const bool chosen_is_plt_entry = chosen.function.empty() && chosen.file == frame.file;
    if (native == kNoFrame || chosen_is_plt_entry) native = frame_id;
  }
  return native;
}

uint32_t OwnCode::where(StackId stack) {
  uint32_t& frame_id = own_frame_by_stack_[stack];
  if (frame_id == kNotYetKnown) frame_id = find_own_frame(stack);
  return frame_id;
}

bool OwnCode::is_communication(StackId stack) {
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    if (role_of(stacks_.top_id(stack)) == Role::kCommunication) return true;
  }
  return false;
}

}  // namespace weave::analysis
