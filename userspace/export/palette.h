// The categories by which slices are coloured, and by which a bin sums them.
#pragma once

#include <cstdint>
#include <iterator>
#include <string>
#include <vector>

#include "analysis/cause.h"

namespace weave::analysis {
struct Report;
}

namespace weave::exporters {

using Colour = uint32_t;      // 0xRRGGBB
using CategoryId = uint32_t;  // An index into the list that make_categories() returns.

struct Category {
  std::string name;
  Colour colour;
};

// The idle causes come first, in their own order.
constexpr CategoryId category_of(analysis::Cause cause) { return static_cast<CategoryId>(cause); }

namespace category {
enum : CategoryId {
  kOtherKernels = std::size(analysis::kCauses),
  kCollectives,
  kCopies,
  kRanges,
  kMarks,
  kOperators,
  kFrames,
  kCalls,
  kStep,
  kSlowStep,
  kWarmUp,
  kHostOnPath,
  kWorkOnPath,
  kLatencyOnPath,
  kFirstTopKernel,  // Each of top_kernels() has a category, from this one on.
};
}  // namespace category

// The whole names of the few largest kernels that are no collectives.
std::vector<std::string> top_kernels(const analysis::Report& report);

// No two have the same name.
std::vector<Category> make_categories(const analysis::Report& report);

// Gives a number to each name that an earlier one has too, since a legend must tell them apart.
void number_repeats(std::vector<std::string>& names);

}  // namespace weave::exporters
