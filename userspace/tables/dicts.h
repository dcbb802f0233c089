// What Python's samples(), dispatches(), spans() and counters() return. Each function adds its
// columns to an empty set, with the rows in the order of time, and throws Error.
#pragma once

#include <optional>
#include <string>

#include "tables/stored_columns.h"

namespace weave::tables {

class Source;

// perf's samples, with fields that a trace does not keep. A field gets a column only if every
// sample has it. With `event`, there are only that event's samples, and also the fields of its
// tracepoint.
void read_samples(const std::string& path, const std::optional<std::string>& event,
                  StoredColumns& table);

// These take their columns from the tables. They have 0, NaN or an empty text in place of NULL.
void store_dispatches(Source& source, StoredColumns& stored);
void store_spans(Source& source, StoredColumns& stored);
void store_counters(Source& source, StoredColumns& stored);

}  // namespace weave::tables
