// The formats that can be imported. To add one, write a file that defines a Format, declare it
// below, and list it in kFormats in formats.cpp.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "import/json.h"

namespace weave::importers {

class Importer;

// What the first bytes of a file show it to be, once it has been unzipped.
enum class Syntax { kJson, kSqlite, kOther };

// What a format is given to read.
struct InputFiles {
  std::string path;                // The file or folder that the user named.
  std::vector<std::string> files;  // Those of its files that are in this format, sorted by name.
  JsonView json = {};              // A JSON format gets exactly one file, and this is its root.
};

struct Format {
  const char* name;  // `perf weave info` shows it.
  Syntax syntax;
  // A format of Syntax::kOther must know its files by their first 4 KiB, which it gets as UTF-8.
  bool (*matches_start)(std::string_view start) = nullptr;
  // A format of Syntax::kJson must know its files by their root.
  bool (*matches_json)(JsonView root) = nullptr;
  // Calls importer.begin(), and then gives it the events. Throws Error.
  void (*read)(const InputFiles& input, Importer& importer);
};

extern const Format kKineto;
extern const Format kRocpd;
extern const Format kRocprofCsv;
extern const Format kRocprofJson;

// Whether any format claims the file, or a file in the folder.
bool has_known_format(const std::string& path);
// Reads the path in the first format that claims it, and returns that format. Throws Error.
const Format& read_in_known_format(const std::string& path, Importer& importer);

}  // namespace weave::importers
