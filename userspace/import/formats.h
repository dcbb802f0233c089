// The formats that can be imported. To add one, write a file that defines a Format, declare it
// below, and list it in kFormats in formats.cpp. They are told apart by content, never by name.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"
#include "import/byte_source.h"

namespace weave::importers {

class Database;
class Importer;

struct TraceFile {
  std::string name;
  std::shared_ptr<ByteSource> pipe = nullptr;  // It is null for a file that can be opened again.

  std::shared_ptr<ByteSource> open() const;
};

struct Format {
  // It is given the first kStartBytes of a file, unzipped.
  bool (*matches)(std::string_view start);
  // Gives the importer the events of one input. Throws Error.
  void (*read)(std::span<const TraceFile> files, Importer& importer);
  // Whether all such files in a folder make one input. Otherwise, `read` gets one file at a time.
  bool reads_folder = false;
  // If it is set, a file in a folder must pass this closer look too.
  bool (*confirms)(const TraceFile& file) = nullptr;
};

// A SQLite database is known by its tables.
struct DatabaseFormat {
  bool (*matches)(const Database& database);
  void (*read)(Database& database, Importer& importer);
};

inline constexpr size_t kStartBytes = 4096;

extern const Format kChromeTrace;
extern const Format kRocprofCsv;
extern const Format kRocprofJson;
extern const Format kXplane;

extern const DatabaseFormat kNsight;
extern const DatabaseFormat kRocpd;
extern const DatabaseFormat kRpd;

// A profiler can write one run in several formats into one folder. The earliest here is read.
std::span<const Format* const> all_formats();
// The format of a file that starts with these bytes, or null.
const Format* find_format(std::string_view start);

}  // namespace weave::importers
