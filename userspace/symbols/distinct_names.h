// Shortens a list of names so that those that differ still do.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "symbols/demangle.h"

namespace weave::symbols {

using Shortener = std::string (*)(std::string_view name, size_t width);

// This is the Shortener for text that is no C++ name. It cuts out the middle.
std::string shorten_text(std::string_view text, size_t width);

// Returns each name as `shorten_one` fits it into `width` columns. Where several would then read
// the same, each gets the words that tell it from the others, as in "fill<...> [float]". If even
// those do not fit, it gets a number. Names that were equal stay equal.
std::vector<std::string> shorten_distinctly(const std::vector<std::string>& names, size_t width,
                                            Shortener shorten_one = shorten);

}  // namespace weave::symbols
