// The list of tables. To add one, describe it in a function that is declared here, list it in
// schema.cpp, and add it to Documentation/sql.md.
#pragma once

#include <string_view>
#include <vector>

#include "tables/table.h"

namespace weave::tables {

// The tables that users see.
const std::vector<Table>& all_tables();
// Throws Error, which lists the tables, if there is no such one.
const Table& table_named(std::string_view name);

// In gpu_tables.cpp.
Table kernels_table();
Table copies_table();
Table collectives_table();
// In waits_table.cpp.
Table waits_table();
// In steps_table.cpp.
Table steps_table();
// In gaps_table.cpp.
Table gaps_table();
// In thread_tables.cpp.
Table calls_table();
Table ranges_table();
Table marks_table();
Table operators_table();
Table modules_table();
// In stack_tables.cpp.
Table samples_table();
Table stacks_table();
// In counter_tables.cpp.
Table counters_table();
// In input_tables.cpp.
Table devices_table();
Table inputs_table();
Table losses_table();

// The CSV export and Python's dicts of columns divide the same data in other ways.

// The rows of `kernels` and `copies` together, with `kind`, `own_bytes` and `identity`.
Table gpu_work_table();
// `gaps`, with `where`: the function or range that the slice itself was seen in.
Table idle_slices_table();
// The readings between which the rows of `counters` lie.
Table readings_table();

}  // namespace weave::tables
