// Prints the rows of a query as they come, so that a result of any length takes little memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tables/query.h"

namespace weave::exporters {

enum class RowFormat : uint8_t { kText, kJson, kCsv };

// Calls print(text) for each part of the output. Throws Error.
void print_rows(tables::Query& query, RowFormat format,
                const std::function<void(const std::string&)>& print);

}  // namespace weave::exporters
