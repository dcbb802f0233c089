#include "export/palette.h"

#include <fmt/core.h>

#include <set>

#include "analysis/collective_kernels.h"
#include "analysis/report.h"
#include "symbols/distinct_names.h"

namespace weave::exporters {
namespace {

// In the order of analysis::Cause.
constexpr Colour kCauseColours[] = {0x9aa63a, 0x8c564b, 0xc9b79c, 0xd62728, 0xa783cf,
                                    0xf2c500, 0x17becf, 0x5fae3f, 0x8b1a6b, 0xe377c2,
                                    0xf7b6a8, 0x1b6b4a, 0xff7f0e, 0xb9bec6};
static_assert(std::size(kCauseColours) == std::size(analysis::kCauses),
              "every idle cause needs a colour");

// Kernels are blue, so that the warm colours of idle time stand out.
constexpr Colour kTopKernelColours[] = {0x1f5fbf, 0x62aef0, 0x13294f, 0xb3d4f5, 0x2d7f9d};
constexpr size_t kMaxLegendWidth = 56;

struct FixedCategory {
  const char* name;
  Colour colour;
};

// In the order of their ids.
constexpr FixedCategory kFixedCategories[] = {
    {"other kernels", 0x6f86ad}, {"collectives", 0x4b3fa8}, {"copies", 0x2a9d8f},
    {"ranges", 0xaab7c9},        {"marks", 0x1b2430},       {"operators", 0xa9cdb9},
    {"frames", 0xe6c79c},        {"API calls", 0xb9a0d9},   {"step", 0x9fb4cf},
    {"slow step", 0xd9482b},     {"warm-up", 0xd9b56a},     {"host", 0xe8833a},
    {"GPU work", 0x1f4e8c},      {"latency", 0xd8cbb6}};
static_assert(std::size(kFixedCategories) == category::kFirstTopKernel - category::kOtherKernels,
              "every category needs a name and a colour");

}  // namespace

std::vector<std::string> top_kernels(const analysis::Report& report) {
  std::vector<std::string> names;
  for (const analysis::KernelTotal& kernel : report.gpu.kernel_totals) {
    if (names.size() == std::size(kTopKernelColours)) break;
    if (!analysis::is_collective(kernel.name)) names.push_back(kernel.name);
  }
  return names;
}

std::vector<Category> make_categories(const analysis::Report& report) {
  std::vector<std::string> names;
  std::vector<Colour> colours(std::begin(kCauseColours), std::end(kCauseColours));
  for (const analysis::CauseName& cause : analysis::kCauses) names.emplace_back(cause.key);
  for (const FixedCategory& fixed : kFixedCategories) {
    names.emplace_back(fixed.name);
    colours.push_back(fixed.colour);
  }
  for (std::string& name : symbols::shorten_distinctly(top_kernels(report), kMaxLegendWidth))
    names.push_back(std::move(name));
  colours.insert(colours.end(), std::begin(kTopKernelColours), std::end(kTopKernelColours));

  number_repeats(names);
  std::vector<Category> categories(names.size());
  for (size_t i = 0; i < names.size(); ++i) categories[i] = {names[i], colours[i]};
  return categories;
}

void number_repeats(std::vector<std::string>& names) {
  std::set<std::string> taken;
  for (std::string& name : names) {
    const std::string plain = name;
    for (int number = 2; !taken.insert(name).second; ++number)
      name = fmt::format("{} ({})", plain, number);
  }
}

}  // namespace weave::exporters
