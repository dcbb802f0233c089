// One line of the account of what a recording is missing.
#pragma once

#include <cstdint>
#include <string>

namespace weave::perfdata {

struct Loss {
  std::string stream;  // The event or stream whose records were lost.
  std::string cause;
  uint64_t count;
};

}  // namespace weave::perfdata
