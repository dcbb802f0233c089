#include "tables/sqlite.h"

#include "base/error.h"

namespace weave::tables {

Connection open_database(const std::string& path) {
  sqlite3* opened = nullptr;
  const int status =
      sqlite3_open_v2(path.c_str(), &opened, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  Connection database(opened, sqlite3_close_v2);
  if (status != SQLITE_OK) throw Error("SQLite: {}", sqlite3_errstr(status));
  return database;
}

void execute(sqlite3* database, const std::string& sql) {
  if (sqlite3_exec(database, sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
    throw Error("SQLite: {}", sqlite3_errmsg(database));
}

std::string create_statement(const Table& table) {
  std::string sql = fmt::format("CREATE TABLE {} (  -- {}\n", table.name, table.meaning);
  for (const Column& column : table.columns) {
    const std::string declaration = fmt::format("{} {}{}", column.name, sql_name_of(column.type),
                                                &column != &table.columns.back() ? "," : "");
    sql += fmt::format("  {:<24} -- {}\n", declaration, column.meaning);
  }
  return sql + ");\n";
}

}  // namespace weave::tables
