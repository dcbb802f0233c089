// The user-space end of the module's provider ABI (uapi/weave_provide.h). A provider declares a
// PMU, learns which of its counters perf has open, and pushes readings of them.
#pragma once

#include <chrono>
#include <span>
#include <vector>

#include "base/file.h"
#include "counters/sources/source.h"

namespace weave::counters {

// The connection to the module for one PMU. Its functions throw Error.
class Provider {
 public:
  // Declares the PMU. The module marks a gap if no reading arrives for as long as `timeout`.
  Provider(const catalog::Catalog& catalog, std::chrono::milliseconds timeout);

  // The descriptor becomes readable when the answer of wanted() has changed.
  int fd() const { return device_.get(); }

  // Returns the counters that perf has open.
  std::vector<sources::CounterRef> wanted();
  void push(std::span<const sources::Reading> readings);

 private:
  Fd device_;
};

}  // namespace weave::counters
