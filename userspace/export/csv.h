// The quoting of CSV cells, which `export` and `stat --csv` share.
#pragma once

#include <string>
#include <string_view>

namespace weave::exporters {

// Returns the text made printable, and quoted if it needs to be. Text that a spreadsheet would run
// as a formula gets an apostrophe in front.
std::string csv_cell(std::string_view text);

}  // namespace weave::exporters
