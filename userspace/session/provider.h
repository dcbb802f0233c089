#pragma once

#include <chrono>

#include "base/file.h"
#include "sources/source.h"

namespace weave::session {

// One PMU's connection to the module.
class Provider {
 public:
  // Declares the PMU. Readings that stop for `timeout` become a gap.
  Provider(const sources::Catalogue& catalogue, std::chrono::milliseconds timeout);

  // Readable when wanted() has changed.
  int fd() const { return device_.get(); }

  // What perf has open.
  std::vector<sources::Selection> wanted();
  void push(std::span<const sources::Reading> readings);

 private:
  Fd device_;
};

}  // namespace weave::session
