#include "import/database.h"

#include <sqlite3.h>
#include <sys/mman.h>

#include <cstring>
#include <filesystem>

#include "base/error.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

constexpr size_t kHeaderBytes = 100;
constexpr size_t kPageSizeOffset = 16, kJournalVersionsOffset = 18, kPageCountOffset = 28;
constexpr int kStepsPerCheck = 1000;
// Reading a real export takes about one step for each byte.
constexpr int64_t kStepsPerByte = 200;

// SQLite refuses a database in memory that has a write-ahead log, and one that is shorter than its
// header says. The header is changed in our own mapping only.
void relax_header(Bytes file) {
  auto* header = const_cast<std::byte*>(file.data());
  if (mprotect(header, kHeaderBytes, PROT_READ | PROT_WRITE) != 0) throw system_error("mprotect");
  memset(header + kJournalVersionsOffset, 1, 2);
  memset(header + kPageCountOffset, 0, 4);
}

uint64_t big_endian_in(Bytes bytes) {
  uint64_t number = 0;
  for (const std::byte byte : bytes) number = number << 8 | std::to_integer<uint64_t>(byte);
  return number;
}

// The header writes the largest size as 1.
uint64_t page_size_of(Bytes file) {
  constexpr uint64_t kLargestPageBytes = 65536;
  const uint64_t size = big_endian_in(file.subspan(kPageSizeOffset, 2));
  return size > 1 ? size : kLargestPageBytes;
}

}  // namespace

Query::Query(Database& database, sqlite3_stmt* statement)
    : database_(&database), statement_(statement, sqlite3_finalize) {}

bool Query::next() {
  if (!statement_) return false;
  const int result = sqlite3_step(statement_.get());
  if (result == SQLITE_ROW) return true;
  if (result != SQLITE_DONE) database_->note_failure();
  statement_.reset();
  return false;
}

bool Query::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

int64_t Query::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }
double Query::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string_view Query::text(int column) const {
  const bool is_blob = sqlite3_column_type(statement_.get(), column) == SQLITE_BLOB;
  const void* bytes = is_blob ? sqlite3_column_blob(statement_.get(), column)
                              : sqlite3_column_text(statement_.get(), column);
  return {static_cast<const char*>(bytes),
          static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

uint64_t Query::time(int column) const {
  const int type = sqlite3_column_type(statement_.get(), column);
  return type == SQLITE_INTEGER || type == SQLITE_FLOAT ? number(column) : UINT64_MAX;
}

Database::Database(const std::shared_ptr<ByteSource>& bytes, Importer& importer)
    : name_(bytes->name()),
      importer_(importer),
      mapping_(bytes->map()),
      connection_(nullptr, sqlite3_close) {
  if (mapping_.bytes().size() < kHeaderBytes)
    throw Error("{} is a SQLite database that is cut off inside its header", name_);
  const Bytes file = mapping_.bytes();
  const uint64_t page_size = page_size_of(file);
  if (file.size() < page_size * big_endian_in(file.subspan(kPageCountOffset, 4)))
    importer.note_cut(fmt::format("is cut off at byte {}", file.size()));
  relax_header(file);
  // SQLite would fill a partial page with zeros, and read those as rows.
  open_safely(file.first(file.size() - file.size() % page_size));
  // Only with this does SQLite accept that some tables start beyond the end of a cut-off file. It
  // also skips the tables that it cannot parse.
  sqlite3_db_config(connection_.get(), SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, nullptr);
  for (Query table =
           prepare("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0");
       table.next();)
    tables_.emplace(table.text(0));
  std::erase_if(tables_, [&](const std::string& table) { return has_computed_column(table); });
  if (tables_.empty() && !failures_.empty())
    throw Error("{} is a SQLite database that is damaged or cut off: {}", name_,
                *failures_.begin());

  importer.note_damage(bytes->damage());
  std::error_code error;
  if (std::filesystem::file_size(name_ + "-wal", error) > 0 && !error) {
    importer.warn(
        fmt::format("{0}-wal has changes that are not yet in the database, and were not read. Once "
                    "the profiler "
                    "has ended, apply them with: sqlite3 {0} 'PRAGMA wal_checkpoint'",
                    name_));
  }
}

void Database::open_safely(Bytes file) {
  constexpr int kLongestValueBytes = 16 << 20;
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(":memory:", &connection,
                                     SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  connection_.reset(connection);
  const auto size = static_cast<int64_t>(file.size());
  auto* data = reinterpret_cast<unsigned char*>(const_cast<std::byte*>(file.data()));
  if (result != SQLITE_OK || sqlite3_deserialize(connection, "main", data, size, size,
                                                 SQLITE_DESERIALIZE_READONLY) != SQLITE_OK)
    throw Error("cannot open {}: {}", name_, sqlite3_errmsg(connection));

  for (const int feature : {SQLITE_DBCONFIG_TRUSTED_SCHEMA, SQLITE_DBCONFIG_ENABLE_VIEW,
                            SQLITE_DBCONFIG_ENABLE_TRIGGER, SQLITE_DBCONFIG_DQS_DML})
    sqlite3_db_config(connection, feature, 0, nullptr);
  sqlite3_drop_modules(connection, nullptr);
  sqlite3_limit(connection, SQLITE_LIMIT_LENGTH, kLongestValueBytes);
  sqlite3_exec(connection, "PRAGMA cell_size_check = ON", nullptr, nullptr, nullptr);

  steps_left_ = kStepsPerByte * size;
  const auto is_out_of_steps = [](void* self) {
    return (static_cast<Database*>(self)->steps_left_ -= kStepsPerCheck) < 0 ? 1 : 0;
  };
  sqlite3_progress_handler(connection, kStepsPerCheck, is_out_of_steps, this);
}

// Reading such a column would run an expression from the file. No profiler writes one.
bool Database::has_computed_column(const std::string& table) {
  constexpr int kHiddenColumn = 6;
  for (Query column = prepare(fmt::format("PRAGMA table_xinfo({})", quote(table)));
       column.next();) {
    if (column.integer(kHiddenColumn) == 0) continue;
    importer_.warn(
        fmt::format("{}: the table {} has computed columns, and was not read", name_, table));
    return true;
  }
  return false;
}

bool Database::has_column(const std::string& table, const std::string& column) const {
  return sqlite3_table_column_metadata(connection_.get(), "main", table.c_str(), column.c_str(),
                                       nullptr, nullptr, nullptr, nullptr, nullptr) == SQLITE_OK;
}

std::string Database::column_or_null(const std::string& table, const std::string& column) const {
  return has_column(table, column) ? quote(column) : "NULL";
}

std::string Database::quote(const std::string& name) {
  const std::unique_ptr<char, void (*)(void*)> quoted(sqlite3_mprintf("\"%w\"", name.c_str()),
                                                      sqlite3_free);
  if (!quoted) throw std::bad_alloc();
  return quoted.get();
}

Query Database::prepare(const std::string& sql) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &statement, nullptr) != SQLITE_OK)
    note_failure();
  return {*this, statement};
}

void Database::note_failure() {
  const std::string message = sqlite3_errmsg(connection_.get());
  if (steps_left_ < 0)
    throw Error("{} takes far more work to read than any trace of its size", name_);
  if (failures_.insert(message).second)
    importer_.note_cut(fmt::format("is damaged, cut off or of an unknown version ({})", message));
}

}  // namespace weave::importers
