#include "import/formats.h"

#include <fcntl.h>

#include "import/database.h"
#include "import/importer.h"

namespace weave::importers {
namespace {

constexpr const DatabaseFormat* kDatabaseFormats[] = {&kNsight, &kRpd, &kRocpd};

bool is_database(std::string_view start) { return start.starts_with("SQLite format 3"); }

void read_database(std::span<const TraceFile> files, Importer& importer) {
  const std::string& name = files[0].name;
  importer.begin_file(name);
  Database database(files[0].open(), importer);
  for (const DatabaseFormat* format : kDatabaseFormats) {
    if (format->matches(database)) return format->read(database, importer);
  }
  if (database.has_table("StringTable")) {
    throw Error(
        "{} is a database of nvprof, which we do not read. Open it in Nsight Systems, or "
        "profile with 'nsys profile', and run 'nsys export --type sqlite'.",
        name);
  }
  throw Error("{} is a SQLite database, but not a trace of Nsight Systems, rocpd or rpd", name);
}

constexpr Format kDatabase = {.matches = is_database, .read = read_database};

constexpr const Format* kFormats[] = {&kRocprofCsv, &kRocprofJson, &kDatabase, &kXplane,
                                      &kChromeTrace};

}  // namespace

std::shared_ptr<ByteSource> TraceFile::open() const {
  if (pipe) return pipe;
  Fd fd(::open(name.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) throw system_error("cannot open " + name);
  return open_bytes(std::move(fd), name);
}

std::span<const Format* const> all_formats() { return kFormats; }

// A database or a JSON file can have a table's header in its text, so CSV is tried last.
const Format* find_format(std::string_view start) {
  for (const Format* format : kFormats) {
    if (format != &kRocprofCsv && format->matches(start)) return format;
  }
  return kRocprofCsv.matches(start) ? &kRocprofCsv : nullptr;
}

}  // namespace weave::importers
