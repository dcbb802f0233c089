#pragma once

#include "base/error.h"
#include "unit/scratch.h"

// Bad input may end in Error, and in nothing else.
int only_error(const auto& step) {
  try {
    step();
  } catch (const weave::Error&) {
    return 0;
  }
  return 0;
}
