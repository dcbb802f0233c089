#pragma once

#include <string>
#include <string_view>

namespace weave::output {

// Quoted where needed, and never a formula to a spreadsheet.
std::string csv_cell(std::string_view text);

}  // namespace weave::output
