#include "import/sources.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>
#include <set>

#include "base/strings.h"
#include "import/other_formats.h"

namespace weave::importers {
namespace {

namespace fs = std::filesystem;

bool is_recording(std::string_view start) {
  for (const std::string_view magic : {"PERFILE2", "2ELIFREP", "PERFFILE", "ELIFFREP"}) {
    if (!start.empty() && magic.starts_with(start.substr(0, magic.size()))) return true;
  }
  return false;
}

// Returns null for a recording. Throws Error if the bytes are of no format that we read.
const Format* identify(ByteSource& bytes) {
  const std::string_view start = bytes.peek(kStartBytes);
  if (is_recording(start)) return nullptr;
  if (const Format* format = find_format(start)) return format;
  if (const auto other = explain_other_format(bytes.name(), start)) throw Error("{}", *other);
  if (!bytes.damage().empty()) throw Error("cannot read {}: {}", bytes.name(), bytes.damage());
  if (trim(start).empty())
    throw Error("{} is empty. Did 'perf record' or the profiler get to write it?", bytes.name());
  throw Error(
      "{} is not a perf.data file, nor a trace that we read. See 'Importing traces' in the manual.",
      bytes.name());
}

// perf's stream is read as it comes, so no more is taken from the pipe than tells it from a trace.
Source open_pipe(const std::string& path) {
  const std::string name = path == "-" ? "standard input" : path;
  Fd fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!fd) return {.name = path};
  perfdata::OpenPipe pipe = perfdata::read_start(std::move(fd), name);
  if (is_recording(pipe.start)) {
    // A recording that is redirected from a file can be mapped.
    if (lseek(pipe.fd.get(), 0, SEEK_SET) == 0) return {.name = path};
    return {.name = path, .recording_pipe = std::make_shared<perfdata::OpenPipe>(std::move(pipe))};
  }
  const std::shared_ptr<ByteSource> bytes =
      open_bytes(std::move(pipe.fd), name, std::move(pipe.start));
  const Format* format = identify(*bytes);
  if (format == nullptr)
    throw Error("{} is not a perf.data file but a compressed one. Unpack it first.", name);
  return {.name = name, .format = format, .files = {{name, bytes}}};
}

// The files in and below the folder, with rank2 before rank10.
std::vector<std::string> list_files(const std::string& folder) {
  constexpr int kMaxDepth = 3;  // JAX writes to plugins/profile/DATE/.
  std::vector<std::string> files;
  std::error_code ignored;
  fs::recursive_directory_iterator entry(folder,
                                         fs::directory_options::skip_permission_denied |
                                             fs::directory_options::follow_directory_symlink,
                                         ignored);
  for (; entry != fs::recursive_directory_iterator(); entry.increment(ignored)) {
    const bool is_hidden = entry->path().filename().string().starts_with('.');
    if (is_hidden || entry.depth() >= kMaxDepth) entry.disable_recursion_pending();
    if (!is_hidden && entry->is_regular_file(ignored)) files.push_back(entry->path());
  }
  std::sort(files.begin(), files.end(), [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

std::string first_of(const std::vector<std::string>& names) {
  return names.size() == 1 ? names[0] : fmt::format("{} and {} more", names[0], names.size() - 1);
}

// A folder may hold anything beside its traces, so a file that is none is no error.
struct FolderContents {
  explicit FolderContents(const std::string& folder) {
    for (const std::string& file : list_files(folder)) {
      try {
        const std::shared_ptr<ByteSource> bytes = TraceFile{file}.open();
        const std::string_view start = bytes->peek(kStartBytes);
        if (is_recording(start)) continue;
        if (start.empty()) throw Error("{} is empty", file);
        if (const Format* format = find_format(start)) {
          if (format->confirms != nullptr && !format->confirms({file}))
            throw Error("{} is no trace", file);
          traces[format].push_back(file);
        } else if (!other_format) {
          other_format = explain_other_format(file, start);
        }
      } catch (const Error& error) {
        failures.emplace_back(error.what());
      }
    }
  }

  std::map<const Format*, std::vector<std::string>> traces;
  std::optional<std::string> other_format;
  std::vector<std::string> failures;
};

void add_folder(const std::string& folder, std::vector<Source>& sources, Warnings& warnings) {
  FolderContents contents(folder);
  if (contents.traces.empty()) {
    if (contents.other_format) throw Error("{}", *contents.other_format);
    return sources.push_back({.name = folder});
  }
  const Format* chosen = nullptr;
  std::vector<std::string> left_out;
  for (const Format* format : all_formats()) {
    const std::vector<std::string>& files = contents.traces[format];
    if (chosen == nullptr && !files.empty()) chosen = format;
    if (format != chosen) left_out.insert(left_out.end(), files.begin(), files.end());
  }
  if (!left_out.empty())
    warnings.push_back(fmt::format("left out, as being of another format: {}", first_of(left_out)));
  for (const std::string& failure : contents.failures) warnings.push_back("left out: " + failure);

  if (chosen->reads_folder) sources.push_back({.name = folder, .format = chosen});
  for (const std::string& file : contents.traces[chosen]) {
    if (!chosen->reads_folder)
      sources.push_back({.name = file, .format = chosen, .folder = folder});
    sources.back().files.push_back({file});
  }
}

// `perf record --threads` writes a folder, with its header in the file "data".
bool is_folder_of_perf(const std::string& folder) {
  Fd header = open_regular_file(folder + "/data");
  return header && is_recording(open_bytes(std::move(header), folder)->peek(kStartBytes));
}

void add_path(const std::string& path, std::vector<Source>& sources, Warnings& warnings) {
  std::error_code ignored;
  const fs::file_status status = fs::status(path, ignored);
  if (path == "-" || fs::is_fifo(status) || fs::is_socket(status)) {
    sources.push_back(open_pipe(path));
  } else if (fs::is_directory(status) && !is_folder_of_perf(path)) {
    add_folder(path, sources, warnings);
  } else if (Fd fd = open_regular_file(path)) {
    const std::shared_ptr<ByteSource> bytes = open_bytes(std::move(fd), path);
    const Format* format = identify(*bytes);
    sources.push_back({.name = path, .format = format, .files = {{path}}});
  } else {
    sources.push_back({.name = path});
  }
}

}  // namespace

std::vector<Source> find_sources(const std::vector<std::string>& paths, Warnings& warnings) {
  std::vector<Source> sources;
  for (const std::string& path : paths) add_path(path, sources, warnings);

  std::set<std::pair<dev_t, ino_t>> seen;
  std::erase_if(sources, [&](const Source& source) {
    struct stat status {};
    if (stat(source.name.c_str(), &status) != 0) return false;
    if (seen.emplace(status.st_dev, status.st_ino).second) return false;
    warnings.push_back(source.name + " was named more than once, and was read once");
    return true;
  });
  return sources;
}

}  // namespace weave::importers
