// The stand-in's part of how a tool registers with rocprofiler-sdk.
#pragma once

#include <rocprofiler-sdk/rocprofiler.h>

struct rocprofiler_client_id_t {
  size_t size;
  const char* name;
  const uint32_t handle;
};
using rocprofiler_client_finalize_t = void (*)(rocprofiler_client_id_t);
struct rocprofiler_tool_configure_result_t {
  size_t size;
  int (*initialize)(rocprofiler_client_finalize_t, void*);
  void (*finalize)(void*);
  void* tool_data;
};
using rocprofiler_configure_func_t =
    rocprofiler_tool_configure_result_t* (*)(uint32_t, const char*, uint32_t,
                                             rocprofiler_client_id_t*);

extern "C" rocprofiler_status_t rocprofiler_force_configure(rocprofiler_configure_func_t);
