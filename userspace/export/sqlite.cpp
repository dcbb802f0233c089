// Writes all the tables as a SQLite database.
#include "tables/sqlite.h"

#include <string>

#include "base/progress.h"
#include "export/files.h"
#include "tables/schema.h"
#include "tables/source.h"
#include "tables/virtual_table.h"

namespace weave::exporters {

// SQLite opens files only by name. So it writes to a scratch file, whose name is gone as soon as it
// is open, and that is then copied.
void write_sqlite(analysis::Analyses& analyses, NewFile& file) {
  tables::Source source(analyses);
  tables::Connection database(nullptr, sqlite3_close_v2);
  const Fd scratch =
      open_scratch_file([&](const std::string& path) { database = tables::open_database(path); });
  try {
    tables::execute(database.get(), "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF");
    for (const tables::Table& table : tables::all_tables()) {
      Progress::begin("writing tables");
      tables::add_virtual_table(database.get(), "temp", table, &source);
      tables::execute(database.get(), tables::create_statement(table));
      tables::execute(database.get(),
                      fmt::format("INSERT INTO main.{0} SELECT * FROM temp.{0}", table.name));
    }
  } catch (const Error& error) {
    throw Error("cannot make the database in $TMPDIR: {}", error.what());
  }
  database.reset();

  const Mapping contents(scratch, "the database in $TMPDIR");
  file.write({reinterpret_cast<const char*>(contents.bytes().data()), contents.bytes().size()});
}

}  // namespace weave::exporters
