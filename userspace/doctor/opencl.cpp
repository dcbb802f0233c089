// Checks whether OpenCL programs can be traced here.
#include "doctor/checks.h"
#include "record/opencl_loader.h"
#include "record/packages.h"

namespace weave::doctor {

Verdict check_opencl(const LocalSystem& host) {
  const auto loader = record::find_opencl_loader(host.root());
  if (!loader) {
    return fail("there is no libOpenCL.so.1; " +
                record::how_to_install(record::Package::kOpenclLoader, host.root()));
  }
  if (!has_adapter("opencl"))
    return fail("this build has no adapter for it; install the OpenCL headers and run make");
  return pass(loader->path + (loader->loads_layers
                                  ? " loads layers"
                                  : " loads no layers, so the adapter is preloaded"));
}

}  // namespace weave::doctor
