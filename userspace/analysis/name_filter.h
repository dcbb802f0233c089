// Remembers the result of a test on a name. Millions of slices share a few names, so each name is
// tested only once.
#pragma once

#include <cstdint>
#include <vector>

#include "base/interner.h"

namespace weave::analysis {

template <class Test>
class NameFilter {
 public:
  NameFilter(const Interner& names, Test test)
      : names_(names), test_(test), results_(names.size(), Result::kUntested) {}

  bool accepts(uint32_t name) {
    Result& result = results_[name];
    if (result == Result::kUntested)
      result = test_(names_.text(name)) ? Result::kAccepted : Result::kRejected;
    return result == Result::kAccepted;
  }

 private:
  enum class Result : uint8_t { kUntested, kAccepted, kRejected };

  const Interner& names_;
  Test test_;
  std::vector<Result> results_;
};

}  // namespace weave::analysis
