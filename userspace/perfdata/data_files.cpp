#include "perfdata/data_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <optional>

#include "perfdata/metadata.h"

namespace weave::perfdata {
namespace {

bool is_compressed(std::string_view start) {
  constexpr std::string_view kGzip = "\x1f\x8b";
  constexpr std::string_view kZstd = "\x28\xb5\x2f\xfd";
  constexpr std::string_view kXz = "\xfd\x37zXZ";
  constexpr std::string_view kBzip2 = "BZh";
  return start.starts_with(kGzip) || start.starts_with(kZstd) || start.starts_with(kXz) ||
         start.starts_with(kBzip2);
}

// Throws an Error that says what the file is instead, unless it starts as a recording does.
void check_magic(const std::string& name, Bytes start) {
  if (start.empty()) throw Error("{} is empty. Did 'perf record' start?", name);
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  if (text.starts_with("2ELIFREP")) {
    throw Error("{} was recorded on a big-endian machine; such files are not supported", name);
  }
  if (text.starts_with("PERFFILE") || text.starts_with("ELIFFREP")) {
    throw Error("{} is in perf's format from before Linux 3.4, which is not supported", name);
  }
  if (is_compressed(text)) {
    throw Error("{} is not a perf.data file but a compressed one. Unpack it first.", name);
  }
  if (!std::string_view("PERFILE2").starts_with(text.substr(0, sizeof kMagic))) {
    throw Error("{} is not a perf.data file: it does not start with PERFILE2", name);
  }
  if (start.size() < kPipeHeaderSize) {
    throw Error("{} is cut off at byte {}, inside its header", name, start.size());
  }
}

bool has_pipe_header(Bytes start) {
  return load<uint64_t>(start.data() + offsetof(FileHeader, size)) == kPipeHeaderSize;
}

std::optional<Bytes> section_of(Bytes file, Section section) {
  if (section.offset > file.size() || section.size > file.size() - section.offset) return {};
  return file.subspan(section.offset, section.size);
}

void read_attrs(const std::string& name, Bytes file, const FileHeader& header, Metadata& meta) {
  const auto damaged = [&](uint64_t offset) {
    return Error("{} is damaged or cut off: its list of events, at byte {}, cannot be read", name,
                 offset);
  };
  const auto attrs = section_of(file, header.attrs);
  if (!attrs || header.attr_size < PERF_ATTR_SIZE_VER0 + sizeof(Section)) {
    throw damaged(header.attrs.offset);
  }
  uint64_t id_bytes = 0;
  for (Cursor in(*attrs); in.rest().size() >= header.attr_size;) {
    const Bytes attr = in.take(header.attr_size - sizeof(Section));
    const auto ids = section_of(file, in.read<Section>());
    // If many events named the same long list of ids, a small file could take very long to read.
    // So all the lists together may be no larger than the file.
    if (ids) id_bytes += ids->size();
    if (!ids || id_bytes > file.size() || !meta.add_event(attr, *ids)) {
      throw damaged(static_cast<uint64_t>(attr.data() - file.data()));
    }
  }
}

bool has_feature(const FileHeader& header, unsigned feature) {
  return (header.features[feature / 64] >> feature % 64 & 1) != 0;
}

// After the data comes a table, with one section for each feature bit that the header has set.
void read_features(DataFiles& input, Bytes file, const FileHeader& header, Metadata& meta,
                   Warnings& warnings) {
  Cursor table(file.subspan(header.data.offset + header.data.size));
  for (unsigned feature = 0; feature < 8 * sizeof header.features; ++feature) {
    if (!has_feature(header, feature)) continue;
    const auto section = table.read<Section>();
    const auto data = section_of(file, section);
    if (!table.ok() || !data) {
      warnings.push_back(
          fmt::format("{} is cut off at byte {}, after its samples: names of events may be missing",
                      input.name, file.size()));
      input.cut_off = true;
      return;
    }
    if (!meta.add_feature(feature, *data)) {
      warnings.push_back(fmt::format("{}: header section {} is damaged, at byte {}", input.name,
                                     feature, section.offset));
    }
  }
}

void add_thread_files(DataFiles& input, const std::string& folder) {
  for (unsigned number = 0;; ++number) {
    const std::string path = fmt::format("{}/data.{}", folder, number);
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!fd && errno == ENOENT) return;
    if (!fd) throw system_error(path);
    Mapping mapping(fd, path);
    auto records = std::make_unique<ByteStream>(mapping.bytes());
    input.files.push_back(
        {.name = path, .mapping = std::move(mapping), .records = std::move(records)});
  }
}

// Returns whether the header says that more data lies in files beside this one.
bool open_mapped(DataFiles& input, const Fd& fd, Metadata& meta, Warnings& warnings) {
  const std::string& name = input.name;
  DataFile& data_file =
      input.files.emplace_back(DataFile{.name = name, .mapping = Mapping(fd, name)});
  const Bytes file = data_file.mapping.bytes();
  check_magic(name, file.first(std::min<size_t>(file.size(), kPipeHeaderSize)));
  if (has_pipe_header(file)) {
    input.form = "pipe";
    data_file.records =
        std::make_unique<ByteStream>(file.subspan(kPipeHeaderSize), kPipeHeaderSize);
    return false;
  }

  Cursor in(file);
  const auto header = in.read<FileHeader>();
  if (!in.ok()) throw Error("{} is cut off at byte {}, inside its header", name, file.size());
  read_attrs(name, file, header, meta);

  std::optional<Bytes> data = section_of(file, header.data);
  if (data && header.data.size > 0) {
    read_features(input, file, header, meta, warnings);
  } else {
    // perf fills in the size of the data last. Without it, the records run to the end of the file.
    data = file.subspan(std::min<uint64_t>(header.data.offset, file.size()));
    input.cut_off = true;
    warnings.push_back(fmt::format(
        "{} {}, so it lacks its last records and the names and formats of its events. End perf "
        "with Ctrl-C or SIGTERM, and check that the disk is not full.",
        name,
        header.data.size == 0 ? std::string("was never finished by perf")
                              : fmt::format("is cut off at byte {}", file.size())));
  }
  data_file.records = std::make_unique<ByteStream>(*data, header.data.offset);
  return has_feature(header, kFeatureDirFormat);
}

// A perf.data file keeps its metadata at the end, so one that comes through a pipe has to be stored
// before it can be read. `start` is what has been taken from the pipe already.
Fd copy_to_scratch_file(const Fd& from, Bytes start, const std::string& name) {
  const std::string copy = "the copy of " + name + " in $TMPDIR";
  Fd scratch = open_scratch_file();
  write_fully(scratch, start, copy);
  std::vector<std::byte> buffer(size_t{1} << 20);
  while (const size_t got = read_fully(from, buffer, name)) {
    write_fully(scratch, std::span(buffer).first(got), copy);
  }
  return scratch;
}

void open_unseekable(DataFiles& input, OpenPipe pipe, Metadata& meta, Warnings& warnings) {
  const std::string& name = input.name;
  const Bytes start = std::as_bytes(std::span(pipe.start));
  check_magic(name, start);
  if (!has_pipe_header(start)) {
    open_mapped(input, copy_to_scratch_file(pipe.fd, start, name), meta, warnings);
    return;
  }
  input.form = "pipe";
  input.files.push_back(
      {.name = name,
       .records = std::make_unique<PipeStream>(std::move(pipe.fd), name, start.size())});
}

Fd open_or_throw(const std::string& path) {
  Fd fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd) return fd;
  const char* remedy = errno == ENOENT
                           ? ". Record one with 'perf weave record', or name it with -i."
                       : errno == EACCES ? ". perf makes recordings private: use sudo, or chown it."
                                         : "";
  throw Error("cannot open {}: {}{}", path, strerror(errno), remedy);
}

}  // namespace

OpenPipe read_start(Fd fd, const std::string& name) {
  if (isatty(fd.get()) != 0)
    throw Error("{} is a terminal. Pipe a recording in, or name a file.", name);
  std::string start(kPipeHeaderSize, '\0');
  start.resize(read_fully(fd, std::as_writable_bytes(std::span(start)), name));
  return {std::move(fd), std::move(start)};
}

DataFiles open_data_files(const std::string& path, OpenPipe* pipe, Metadata& meta,
                          Warnings& warnings) {
  DataFiles input;
  input.name = path == "-" ? "standard input" : path;
  if (pipe != nullptr) {
    open_unseekable(input, std::move(*pipe), meta, warnings);
    return input;
  }
  Fd fd = open_or_throw(path);
  struct stat status {};
  if (fstat(fd.get(), &status) != 0) throw system_error(input.name);

  input.has_path = path != "-" && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode));
  if (S_ISDIR(status.st_mode)) {
    if (access((path + "/data").c_str(), F_OK) != 0 && errno == ENOENT) {
      throw Error("{} is a folder with no trace, and not one made by 'perf record --threads'",
                  input.name);
    }
    open_mapped(input, open_or_throw(path + "/data"), meta, warnings);
    input.form = "folder";
    add_thread_files(input, path);
  } else if (!S_ISREG(status.st_mode)) {
    open_unseekable(input, read_start(std::move(fd), input.name), meta, warnings);
  } else if (open_mapped(input, fd, meta, warnings)) {
    throw Error("{} is one part of a 'perf record --threads' recording. Name its folder.",
                input.name);
  }
  return input;
}

}  // namespace weave::perfdata
