// Reads a SQLite database that came from anywhere.
//
// SQLite gets a private mapping, so the file is never written or locked, and nothing is made beside
// it. None of the file's own SQL is run: its views, triggers, virtual tables and computed columns
// are left out. A query gets a number of steps in proportion to the file's size. Damage ends the
// query that meets it, and is reported to the importer.
#pragma once

#include <fmt/core.h>

#include <memory>
#include <set>
#include <string>
#include <string_view>

#include "import/byte_source.h"

struct sqlite3;
struct sqlite3_stmt;

namespace weave::importers {

class Database;
class Importer;

class Query {
 public:
  // Moves to the next row. Returns false at the end, or at damage.
  bool next();

  bool is_null(int column) const;
  // NULL reads as 0, or as an empty text.
  int64_t integer(int column) const;
  uint64_t number(int column) const { return static_cast<uint64_t>(integer(column)); }
  uint32_t id(int column) const { return static_cast<uint32_t>(integer(column)); }
  double real(int column) const;
  std::string_view text(int column) const;
  // What is negative, NULL or no number becomes a time that the importer sets aside.
  uint64_t time(int column) const;

 private:
  friend class Database;

  Query(Database& database, sqlite3_stmt* statement);

  Database* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
};

class Database {
 public:
  // Throws Error if the list of tables cannot be read.
  Database(const std::shared_ptr<ByteSource>& bytes, Importer& importer);

  const std::string& name() const { return name_; }
  const std::set<std::string>& tables() const { return tables_; }
  bool has_table(const std::string& table) const { return tables_.contains(table); }
  bool has_column(const std::string& table, const std::string& column) const;
  // The column's name for use in a query, or NULL if this version of the table lacks it.
  std::string column_or_null(const std::string& table, const std::string& column) const;

  // Profilers leave out tables that are empty, so the query has no rows if `table` is missing.
  template <class... Args>
  Query select(const std::string& table, fmt::format_string<Args...> sql, Args&&... args) {
    return prepare(has_table(table) ? fmt::vformat(sql, fmt::make_format_args(args...)) : "");
  }

  // Makes an identifier of any name.
  static std::string quote(const std::string& name);

 private:
  friend class Query;

  void open_safely(Bytes file);
  bool has_computed_column(const std::string& table);
  Query prepare(const std::string& sql);
  void note_failure();

  std::string name_;
  Importer& importer_;
  Mapping mapping_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> connection_;
  std::set<std::string> tables_;
  std::set<std::string> failures_;
  int64_t steps_left_ = 0;
};

}  // namespace weave::importers
