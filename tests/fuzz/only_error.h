// What the fuzz targets share.
#pragma once

#include "base/error.h"
#include "unit/scratch.h"

// Bad input may throw Error. Any other exception escapes, and the fuzzer reports it as a crash.
int only_error(const auto& step) {
  try {
    step();
  } catch (const weave::Error&) {
    return 0;
  }
  return 0;
}
