#include "analysis/own_code.h"

#include <algorithm>
#include <string_view>

#include "symbols/libraries.h"

namespace weave::analysis {
namespace {

using symbols::Frame;
using symbols::kNoStack;
using symbols::Library;
using symbols::StackId;

bool is_python(const Frame& frame) { return frame.kind == Frame::Kind::kPython; }

// Templates and static libraries put a runtime's code into the user's own file, so such functions
// can be told only by their names, or by the header that they are from.
bool is_runtime_function(const Frame& frame) {
  std::string_view name = frame.function;
  name = name.substr(0, name.find_first_of("<("));
  name.remove_prefix(name.rfind(' ') + 1);  // A template's name starts with its return type.
  for (const std::string_view prefix :
       {"std::", "__gnu_cxx::", "__gthread", "__libc_", "__cudart", "libcudart_static",
        "cudaLaunch", "cudaMem", "cudaMalloc", "cudaFree", "cudaDevice", "cudaStream", "cudaEvent",
        "cudaGet", "cudaSet", "weave::Range", "weave_range"}) {
    if (name.starts_with(prefix)) return true;
  }
  return name == "_start" || name.find("__device_stub") != std::string_view::npos ||
         frame.source.starts_with("/usr/include/") || frame.source.starts_with("/usr/lib/") ||
         frame.source.find("/include/c++/") != std::string::npos;
}

// Code that was compiled from a string has a "file" such as <string>. Libraries make most of it.
bool is_from_string(const Frame& frame) { return frame.file.starts_with('<'); }

bool is_importing(const Frame& frame) { return frame.file.starts_with("<frozen importlib"); }
bool is_installed(const Frame& frame) { return frame.file.find("-packages/") != std::string::npos; }

// A decorator or a private helper often stands between a caller and the function that it named.
bool is_go_between(const std::string& function) {
  return (function.starts_with('_') && !function.starts_with("__")) ||
         function.starts_with("wrap") || function.starts_with("decorate") || function == "inner";
}

// A forked worker's stack goes on into the frames that its parent had, which say nothing about it.
bool starts_worker_process(const Frame& frame) {
  return frame.function.ends_with("_bootstrap") &&
         frame.file.ends_with("multiprocessing/process.py");
}

// The interpreter's own functions tell the user nothing, nor do those that its locks use.
bool is_native_callee(const Frame& frame) {
  return frame.kind == Frame::Kind::kNative && !frame.function.empty() &&
         !symbols::is_python_binary(frame.file) && !symbols::is_our_binary(frame.file) &&
         frame.function.find("pthread_") == std::string::npos &&
         frame.function.find("sem_") == std::string::npos &&
         frame.function.find("futex") == std::string::npos;
}

// Returns "torch" for ".../torch/__init__.py", and "json" for ".../json.py".
std::string module_name(std::string_view file) {
  for (const std::string_view ending : {"/__init__.py", ".py"}) {
    if (file.ends_with(ending)) file.remove_suffix(ending.size());
  }
  return std::string(file.substr(file.rfind('/') + 1));
}

}  // namespace

OwnCode::OwnCode(const symbols::Stacks& stacks, const Libraries& libraries)
    : stacks_(stacks),
      libraries_(libraries),
      role_by_frame_(stacks.frames().size(), Role::kNotYetKnown),
      choice_by_stack_(stacks.size()) {}

OwnCode::OwnCode(const OwnCode& other) = default;
OwnCode::~OwnCode() = default;

OwnCode::Role OwnCode::classify(const Frame& frame) const {
  if (frame.kind != Frame::Kind::kNative && !is_python(frame)) return Role::kRuntime;
  if (symbols::is_listed(libraries_.keep, frame.file)) return Role::kOwn;
  const Library library = symbols::library_of(frame.file);
  if (library == Library::kCommunication) return Role::kCommunication;
  if (library == Library::kRuntime || symbols::is_listed(libraries_.skip, frame.file) ||
      (!is_python(frame) && is_runtime_function(frame)))
    return Role::kRuntime;
  return library == Library::kFramework ? Role::kFramework : Role::kOwn;
}

OwnCode::Role OwnCode::role_of(uint32_t frame_id) {
  Role& role = role_by_frame_[frame_id];
  if (role == Role::kNotYetKnown) role = classify(stacks_.frames()[frame_id]);
  return role;
}

// Takes a stack whose top frame is the user's. What an installed package does while it is imported
// belongs to the line that imports it.
uint32_t OwnCode::find_importer(StackId stack) {
  uint32_t chosen = stacks_.top_id(stack);
  bool has_passed_import = false;
  for (; stack != kNoStack && is_installed(stacks_.frames()[chosen]);
       stack = stacks_.caller(stack)) {
    const Frame& frame = stacks_.top(stack);
    if (starts_worker_process(frame)) break;
    has_passed_import = has_passed_import || is_importing(frame);
    if (has_passed_import && is_python(frame) && !is_from_string(frame) &&
        role_of(stacks_.top_id(stack)) == Role::kOwn) {
      chosen = stacks_.top_id(stack);
      has_passed_import = false;
    }
  }
  return chosen;
}

// The user's innermost Python frame comes first, because the native frames inside that are the
// interpreter's or an extension's. The other candidates are each the innermost of their kind.
OwnCode::Choice OwnCode::choose(StackId stack) {
  uint32_t from_string = kNoFrame, native = kNoFrame;
  uint32_t python_framework = kNoFrame, native_framework = kNoFrame, standard = kNoFrame;
  const auto keep_first = [](uint32_t& chosen, uint32_t id) {
    if (chosen == kNoFrame) chosen = id;
  };
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    const uint32_t id = stacks_.top_id(stack);
    const Frame& frame = stacks_.top(stack);
    const Role role = role_of(id);
    if (is_python(frame)) {
      if (role == Role::kOwn && !is_from_string(frame))
        return {.is_made = true, .is_own = true, .frame = find_importer(stack)};
      if (role == Role::kOwn) from_string = id;
      if (role != Role::kOwn)
        keep_first(role == Role::kFramework ? python_framework : standard, id);
      native = kNoFrame;  // It was a library's, since a library's Python code called it.
      if (starts_worker_process(frame)) break;
    } else if (role == Role::kOwn) {
      // A nameless frame that a function of the same file called is probably a PLT entry.
      const Frame& chosen = stacks_.frames()[native];
      if (chosen.function.empty() && chosen.file == frame.file && !frame.function.empty())
        native = id;
      keep_first(native, id);
    } else if (role == Role::kFramework && !frame.function.empty()) {
      keep_first(native_framework, id);
    } else if (frame.function.starts_with("Py_Initialize") ||
               frame.function.starts_with("Py_Finalize")) {
      keep_first(standard, id);
    }
  }
  for (const uint32_t id : {from_string, native}) {
    if (id != kNoFrame) return {.is_made = true, .is_own = true, .frame = id};
  }
  keep_first(python_framework, native_framework);
  keep_first(python_framework, standard);
  return {.is_made = true, .frame = python_framework};
}

Place OwnCode::place_of(StackId stack) {
  const uint32_t frame = where(stack);
  return frame == kNoFrame ? Place() : Place::of(stacks_.frames()[frame]);
}

std::string OwnCode::callee(StackId stack) {
  const uint32_t caller = where(stack);
  if (!is_python(stacks_.frames()[caller])) return "";
  std::vector<const Frame*> inside;  // The outermost comes first.
  for (; stacks_.top_id(stack) != caller; stack = stacks_.caller(stack))
    inside.insert(inside.begin(), &stacks_.top(stack));

  const Frame* called = nullptr;
  for (const Frame* frame : inside) {
    if (called == nullptr && is_native_callee(*frame)) {
      // libc has names such as __poll and clock_nanosleep@GLIBC_2.2.5.
      const std::string name = frame->label();
      const size_t start = name.starts_with("__") ? 2 : 0;
      return name.substr(start, name.find('@') - start);
    }
    if (!is_python(*frame)) continue;
    if (called == nullptr) called = frame;
    if (is_importing(*frame)) continue;
    if (is_importing(*called)) return "import " + module_name(frame->file);
    if (!is_go_between(frame->function)) return frame->function;
  }
  if (called == nullptr) return "";
  return is_importing(*called) ? "import" : called->function;
}

uint32_t OwnCode::communication_call(StackId stack) {
  uint32_t call = kNoFrame;
  for (; stack != kNoStack; stack = stacks_.caller(stack)) {
    if (role_of(stacks_.top_id(stack)) == Role::kCommunication) call = stacks_.top_id(stack);
  }
  return call;
}

}  // namespace weave::analysis
