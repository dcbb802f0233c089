#include "import/formats.h"

#include <fcntl.h>

#include <algorithm>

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
  importer.refuse_if_cut();
  if (database.has_table("StringTable")) {
    throw Error(
        "{} is a database of nvprof, which we do not read. Open it in Nsight Systems, or "
        "profile with 'nsys profile', and run 'nsys export --type sqlite'.",
        name);
  }
  throw Error("{} is a SQLite database, but not a trace of Nsight Systems, rocpd or rpd", name);
}

// A job's folder often has other databases, such as MLflow's. Nobody zips those, and to look into a
// zipped one would take long.
bool is_trace_database(const TraceFile& file) {
  const std::shared_ptr<ByteSource> bytes = file.open();
  if (bytes->is_zipped()) return true;
  Importer unused;
  unused.begin_file(file.name);
  const Database database(bytes, unused);
  return std::ranges::any_of(
      kDatabaseFormats, [&](const DatabaseFormat* format) { return format->matches(database); });
}

constexpr Format kDatabase = {
    .matches = is_database, .read = read_database, .confirms = is_trace_database};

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

// CSV comes first in a folder, but is tried last here: other files may hold a table's header.
const Format* find_format(std::string_view start) {
  for (const Format* format : kFormats) {
    if (format != &kRocprofCsv && format->matches(start)) return format;
  }
  return kRocprofCsv.matches(start) ? &kRocprofCsv : nullptr;
}

}  // namespace weave::importers
