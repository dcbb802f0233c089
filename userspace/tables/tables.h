// The tables that can be read from a recording. Each function reads the file anew, adds its columns
// to an empty table with the rows in the order of time, and throws Error.
#pragma once

#include <optional>
#include <string>

#include "tables/table.h"

namespace weave::tables {

// perf's samples. A field gets a column only if every sample has it. With `event`, the table has
// only that event's samples, and also has the fields of its tracepoint.
void read_samples(const std::string& path, const std::optional<std::string>& event, Table& table);
// The kernels that ran on a GPU.
void read_dispatches(const std::string& path, Table& table);
// API calls and ranges.
void read_spans(const std::string& path, Table& table);
// The readings of all counters.
void read_counters(const std::string& path, Table& table);

}  // namespace weave::tables
