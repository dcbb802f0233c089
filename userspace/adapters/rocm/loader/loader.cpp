// A small library that is preloaded into a job, and takes over the choice of rocprofiler-sdk.
//
// HIP and HSA reach the SDK through rocprofiler-register. Once any tool is named, that loads
// whichever SDK it finds first, and aborts if it finds none. A wheel often brings a ROCm without
// the SDK, or one that does not go with the machine's. But rocprofiler-register loads nothing if
// the SDK's entry point is defined already, so we define it.
//
// ROCPROFILER_REGISTER_LIBRARY cannot do this job: some SDKs abort unless it names themselves.
//
// Every process of the job loads this, so it needs only libc, and does nothing until ROCm starts.
#include "adapters/rocm/loader/loader.h"

#include <dlfcn.h>

#include <cstdio>

#include "adapters/common/open_beside.h"

namespace {

using weave::rocm::SetApiTable;

SetApiTable load_sdk() {
  // The SDK would abort if it could not load the adapter, so that is tried first.
  void* adapter = weave::adapters::open_beside_this_library("libweave-rocm.so");
  void* load = adapter != nullptr ? dlsym(adapter, "weave_load_rocm_sdk") : nullptr;
  if (load != nullptr) return reinterpret_cast<decltype(&weave_load_rocm_sdk)>(load)();
  fprintf(stderr, "perf-weave: the ROCm adapter: %s. The program runs on.\n", dlerror());
  return nullptr;
}

}  // namespace

// rocprofiler-register lets only one thread in at a time.
extern "C" int rocprofiler_set_api_table(const char* runtime, uint64_t version, uint64_t instance,
                                         void** tables, uint64_t count) {
  static const SetApiTable kSdkFunction = load_sdk();
  return kSdkFunction != nullptr ? kSdkFunction(runtime, version, instance, tables, count) : 0;
}
