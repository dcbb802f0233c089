#include "import/formats.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/saved_text.h"
#include "base/strings.h"
#include "import/unpacked_text.h"

namespace weave::importers {
namespace {

namespace fs = std::filesystem;

// rocprofv3 can write one run in several formats into one folder. The first that is there is read.
constexpr const Format* kFormats[] = {&kRocprofCsv, &kRocprofJson, &kKineto, &kRocpd};

// The file itself, or the files in and below the folder.
std::vector<std::string> list_files(const std::string& path) {
  std::error_code ignored;
  if (!fs::is_directory(path, ignored)) return {path};
  const bool is_perf_folder = fs::is_regular_file(path + "/data", ignored);
  if (is_perf_folder) return {};

  constexpr int kMaxDepth = 2;  // rocprofv3 makes a folder for the host, and one for each pass.
  std::vector<std::string> files;
  fs::recursive_directory_iterator entry(path, fs::directory_options::skip_permission_denied,
                                         ignored);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(ignored)) {
    if (entry.depth() >= kMaxDepth) entry.disable_recursion_pending();
    if (entry->is_regular_file(ignored)) files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end());
  return files;
}

struct FileStart {
  std::string path;
  Syntax syntax;
  std::string text;
};

// Looks at the start of each file, and leaves out perf's own.
std::vector<FileStart> read_starts(const std::string& path) {
  constexpr size_t kStartBytes = 4096;
  std::vector<FileStart> starts;
  for (const std::string& file : list_files(path)) {
    const std::string bytes = unpack_start(file, kStartBytes);
    if (bytes.starts_with("PERFILE")) continue;
    FileStart start = {.path = file, .syntax = Syntax::kOther, .text = to_plain_text(bytes)};
    if (bytes.starts_with("SQLite format 3")) {
      start.syntax = Syntax::kSqlite;
    } else if (trim(start.text).starts_with('{') || trim(start.text).starts_with('[')) {
      start.syntax = Syntax::kJson;
    }
    starts.push_back(std::move(start));
  }
  return starts;
}

// The files that may be in the format. Only parsing a whole file tells JSON formats apart.
std::vector<std::string> candidates_for(const Format& format,
                                        const std::vector<FileStart>& starts) {
  std::vector<std::string> files;
  for (const FileStart& start : starts) {
    if (start.syntax == format.syntax &&
        (format.matches_start == nullptr || format.matches_start(start.text)))
      files.push_back(start.path);
  }
  return files;
}

// Parses the file once, and offers it to each JSON format.
const Format& read_json(InputFiles input, Importer& importer) {
  const std::string& file = input.files[0];
  if (input.files.size() > 1)
    throw Error("{} holds {} JSON files. Name those to read: -i {} ...", input.path,
                input.files.size(), file);
  const JsonDocument document(file);
  input.json = document.root();
  for (const Format* format : kFormats) {
    if (format->syntax != Syntax::kJson || !format->matches_json(input.json)) continue;
    format->read(input, importer);
    return *format;
  }
  throw Error("{} is JSON, but not a perf.data file or a trace of rocprofv3 or PyTorch", file);
}

}  // namespace

bool has_known_format(const std::string& path) {
  const std::vector<FileStart> starts = read_starts(path);
  for (const Format* format : kFormats) {
    if (!candidates_for(*format, starts).empty()) return true;
  }
  return false;
}

const Format& read_in_known_format(const std::string& path, Importer& importer) {
  const std::vector<FileStart> starts = read_starts(path);
  for (const Format* format : kFormats) {
    const InputFiles input = {.path = path, .files = candidates_for(*format, starts)};
    if (input.files.empty()) continue;
    if (format->syntax == Syntax::kJson) return read_json(input, importer);
    format->read(input, importer);
    return *format;
  }
  throw Error("{} is not a trace of rocprofv3 or PyTorch", path);
}

}  // namespace weave::importers
