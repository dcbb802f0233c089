// A small library that is preloaded into a job whose OpenCL loader loads no layers, as those of
// Ubuntu 22.04, RHEL and the CUDA toolkit do. It defines OpenCL's functions, and puts the adapter
// between the program and the loader, as a newer loader would.
//
// Every process of the job loads this, so it needs only libc, and does nothing until OpenCL is
// used.
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <cstdio>
#include <cstring>
#include <type_traits>

#include "adapters/common/open_beside.h"

namespace {

pthread_once_t started = PTHREAD_ONCE_INIT;
cl_icd_dispatch loader{};
const cl_icd_dispatch* first_in_line = &loader;
// A runtime may call OpenCL's functions while it is being loaded.
thread_local bool is_starting = false;

// A wheel's own copy of the loader has a longer name, such as libOpenCL-1a2b3c4d.so.1.0.0.
void* open_loader() {
  const char* path = "libOpenCL.so.1";
  const auto visit = [](dl_phdr_info* library, size_t /*size*/, void* found) {
    const char* name = strrchr(library->dlpi_name, '/');
    if (name == nullptr || strncmp(name, "/libOpenCL", strlen("/libOpenCL")) != 0) return 0;
    *static_cast<const char**>(found) = library->dlpi_name;
    return 1;
  };
  dl_iterate_phdr(visit, static_cast<void*>(&path));
  return dlopen(path, RTLD_NOW);
}

void put_adapter_first() {
  void* adapter = weave::adapters::open_beside_this_library("libweave-opencl.so");
  void* initialize = adapter != nullptr ? dlsym(adapter, "clInitLayer") : nullptr;
  if (initialize == nullptr) {
    fprintf(stderr, "perf-weave: the OpenCL adapter: %s. The program runs on.\n", dlerror());
    return;
  }
  // This program may have a loader that does load layers. It has then started the adapter, which
  // refuses a second start.
  cl_uint entries = 0;
  const cl_icd_dispatch* layer = nullptr;
  if (reinterpret_cast<decltype(&clInitLayer)>(initialize)(sizeof loader / sizeof(void*), &loader,
                                                           &entries, &layer) == CL_SUCCESS) {
    first_in_line = layer;
  }
}

void start() {
  void* library = open_loader();
  if (library == nullptr) return;
#define FUNCTION(name) loader.name = reinterpret_cast<decltype(loader.name)>(dlsym(library, #name));
#include "opencl_functions.inc"
#undef FUNCTION
  // At its first call, a loader loads the runtimes, and any layers.
  is_starting = true;
  cl_uint platforms = 0;
  if (loader.clGetPlatformIDs != nullptr) loader.clGetPlatformIDs(0, nullptr, &platforms);
  put_adapter_first();
  is_starting = false;
}

template <auto entry, class Result, class... Arguments>
Result forward(Arguments... arguments) {
  if (!is_starting) pthread_once(&started, start);
  if (const auto function = first_in_line->*entry) return function(arguments...);
  if constexpr (std::is_same_v<Result, cl_int>) return CL_INVALID_OPERATION;
  return Result();
}

template <auto entry, class Result, class... Arguments>
constexpr auto forwarder_like(Result (*cl_icd_dispatch::* /*entry*/)(Arguments...)) {
  return &forward<entry, Result, Arguments...>;
}

}  // namespace

// A template cannot have a C name, so each exported function is one jump to its forwarder.
#if defined(__x86_64__)
#define JUMP_THROUGH(pointer) "endbr64; jmp *" #pointer "(%rip)"
#elif defined(__aarch64__)
#define JUMP_THROUGH(pointer) \
  "hint 34; adrp x16, " #pointer "; ldr x16, [x16, :lo12:" #pointer "]; br x16"
#endif

#define FUNCTION(name)                                                                      \
  extern "C" [[gnu::used, gnu::visibility("hidden")]] const auto forwarder_##name =         \
      forwarder_like<&cl_icd_dispatch::name>(&cl_icd_dispatch::name);                       \
  asm(".pushsection .text; .balign 4; .globl " #name "; .type " #name ", %function; " #name \
      ": " JUMP_THROUGH(forwarder_##name) "; .size " #name ", . - " #name "; .popsection");
#include "opencl_functions.inc"
