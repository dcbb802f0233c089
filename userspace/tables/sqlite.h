// Owners for SQLite's objects, and what the files that use SQLite share.
#pragma once

#include <sqlite3.h>

#include <memory>
#include <string>

#include "tables/table.h"

namespace weave::tables {

using Connection = std::unique_ptr<sqlite3, int (*)(sqlite3*)>;
using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

// These throw Error with SQLite's message.
Connection open_database(const std::string& path);
void execute(sqlite3* database, const std::string& sql);

// The table's CREATE TABLE statement. Its comments say what the table and its columns mean.
std::string create_statement(const Table& table);

}  // namespace weave::tables
