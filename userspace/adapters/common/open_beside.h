// Lets a preloaded library open its adapter. It needs only libc, as those libraries do.
#pragma once

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <cstring>

namespace weave::adapters {

// Opens the library `name` in the calling library's own folder, as dlopen() does. It is static so
// that its address lies in the caller, even if another preloaded library has it too.
static inline void* open_beside_this_library(const char* name) {
  Dl_info self{};
  if (dladdr(reinterpret_cast<void*>(&open_beside_this_library), &self) == 0) return nullptr;
  const char* slash = strrchr(self.dli_fname, '/');
  const int folder_length = slash != nullptr ? static_cast<int>(slash + 1 - self.dli_fname) : 0;
  char path[PATH_MAX];
  snprintf(path, sizeof path, "%.*s%s", folder_length, self.dli_fname, name);
  return dlopen(path, RTLD_NOW);
}

}  // namespace weave::adapters
