#include "tables/query.h"

#include <algorithm>
#include <string_view>

#include "base/error.h"
#include "base/text.h"
#include "tables/schema.h"
#include "tables/virtual_table.h"

namespace weave::tables {
namespace {

constexpr const char* kOnlyReads =
    "the SQL may only read. To get a database that you can change, use 'perf weave export -o "
    "run.sqlite'.";

// Refuses what sqlite3_stmt_readonly() lets through, though it is no query.
int authorize(void* /*data*/, int action, const char* first, const char* second,
              const char* /*database*/, const char* /*trigger*/) {
  const auto is = [](const char* name, const char* wanted) {
    return sqlite3_stricmp(name, wanted) == 0;
  };
  switch (action) {
    case SQLITE_ATTACH:
    case SQLITE_DETACH:
    case SQLITE_TRANSACTION:
    case SQLITE_SAVEPOINT:
      return SQLITE_DENY;
    case SQLITE_PRAGMA:
      return is(first, "table_info") ? SQLITE_OK : SQLITE_DENY;
    case SQLITE_FUNCTION:  // These two can run native code.
      return is(second, "load_extension") || is(second, "fts3_tokenizer") ? SQLITE_DENY : SQLITE_OK;
    default:
      return SQLITE_OK;
  }
}

Error error_of(sqlite3* database) {
  const std::string_view message = sqlite3_errmsg(database);
  if (sqlite3_errcode(database) == SQLITE_AUTH || message.ends_with("may not be modified"))
    return Error("{}", kOnlyReads);
  const bool is_unknown_name =
      message.starts_with("no such table") || message.starts_with("no such column");
  return Error("SQL: {}{}", message,
               is_unknown_name ? ". 'perf weave query --schema' lists them." : "");
}

}  // namespace

Query::Query(Source* source, const std::string& sql)
    : database_(open_database(":memory:")), statement_(nullptr, sqlite3_finalize) {
  for (const Table& table : all_tables()) add_virtual_table(database_.get(), "main", table, source);
  // Large sorts then spill to $TMPDIR, however SQLite was built.
  execute(database_.get(), "PRAGMA temp_store = FILE");
  sqlite3_set_authorizer(database_.get(), authorize, nullptr);

  const char* rest = sql.c_str();
  statement_ = compile(rest);
  if (statement_ == nullptr) throw Error("the SQL is empty");
  if (sqlite3_stmt_readonly(statement_.get()) == 0) throw Error("{}", kOnlyReads);
  if (compile(rest) != nullptr) throw Error("give one SQL statement at a time");

  for (int column = 0; column < sqlite3_column_count(statement_.get()); ++column) {
    const std::string given = sqlite3_column_name(statement_.get(), column);
    std::string name = given;
    for (int repeat = 1; std::ranges::find(names_, name) != names_.end(); ++repeat)
      name = fmt::format("{}:{}", given, repeat);
    names_.push_back(name);
  }
}

// Compiles the first statement, and moves `sql` past it. The result is null if there is none.
Statement Query::compile(const char*& sql) const {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(database_.get(), sql, -1, &statement, &sql) != SQLITE_OK)
    throw error_of(database_.get());
  return {statement, sqlite3_finalize};
}

Value Query::value_at(int column) {
  sqlite3_stmt* statement = statement_.get();
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return sqlite3_column_int64(statement, column);
  if (type == SQLITE_FLOAT) return sqlite3_column_double(statement, column);
  const auto* start = static_cast<const char*>(sqlite3_column_blob(statement, column));
  const std::string_view bytes(start, static_cast<size_t>(sqlite3_column_bytes(statement, column)));
  if (type == SQLITE_TEXT) return bytes;
  return blobs_.emplace_back(hex(std::as_bytes(std::span(bytes))));
}

bool Query::next(std::vector<Value>& row) {
  const int status = sqlite3_step(statement_.get());
  if (status == SQLITE_DONE) return false;
  if (status != SQLITE_ROW) throw error_of(database_.get());
  blobs_.clear();
  row.clear();
  for (size_t column = 0; column < names_.size(); ++column)
    row.push_back(value_at(static_cast<int>(column)));
  return true;
}

}  // namespace weave::tables
