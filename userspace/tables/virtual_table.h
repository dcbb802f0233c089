// Presents a table to SQLite as a virtual table, so that a query copies nothing.
#pragma once

#include "tables/sqlite.h"

namespace weave::tables {

// `schema` is "main" or "temp". The table and the source must outlive the connection. With a null
// source, statements can be compiled but not run. Throws Error.
void add_virtual_table(sqlite3* database, const char* schema, const Table& table, Source* source);

}  // namespace weave::tables
