#include "perfdata/container.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

namespace weave::perfdata {
namespace {

void check_magic(const std::string& name, Bytes start) {
  if (start.empty()) throw Error("{} is empty. Did 'perf record' start?", name);
  const std::string_view text(reinterpret_cast<const char*>(start.data()), start.size());
  if (text.starts_with("2ELIFREP")) {
    throw Error("{} was recorded on a big-endian machine; such files are not supported", name);
  }
  if (text.starts_with("PERFFILE") || text.starts_with("ELIFFREP")) {
    throw Error("{} is in perf's format from before Linux 3.4, which is not supported", name);
  }
  if (text.starts_with("\x1f\x8b") || text.starts_with("\x28\xb5\x2f\xfd") ||
      text.starts_with("\xfd"
                       "7zXZ") ||
      text.starts_with("BZh")) {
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
    // Lists that overlap could make a small file take very long.
    if (!ids || (id_bytes += ids->size()) > file.size() || !meta.add_event(attr, *ids)) {
      throw damaged(static_cast<uint64_t>(attr.data() - file.data()));
    }
  }
}

bool has_feature(const FileHeader& header, unsigned feature) {
  return (header.features[feature / 64] >> feature % 64 & 1) != 0;
}

void read_features(Container& container, Bytes file, const FileHeader& header, Metadata& meta,
                   Warnings& warnings) {
  Cursor table(file.subspan(header.data.offset + header.data.size));
  for (unsigned feature = 0; feature < 8 * sizeof header.features; ++feature) {
    if (!has_feature(header, feature)) continue;
    const auto section = table.read<Section>();
    const auto data = section_of(file, section);
    if (!table.ok() || !data) {
      warnings.push_back(
          fmt::format("{} is cut off at byte {}, after its samples: names of events may be missing",
                      container.name, file.size()));
      container.cut_off = true;
      return;
    }
    if (!meta.add_feature(feature, *data)) {
      warnings.push_back(fmt::format("{}: header section {} is damaged, at byte {}", container.name,
                                     feature, section.offset));
    }
  }
}

void add_thread_files(Container& container, const std::string& folder) {
  for (unsigned number = 0;; ++number) {
    const std::string path = fmt::format("{}/data.{}", folder, number);
    const Fd fd(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    if (!fd && errno == ENOENT) return;
    if (!fd) throw system_error(path);
    Mapping mapping(fd, path);
    auto records = std::make_unique<Stream>(mapping.bytes());
    container.parts.push_back({path, std::move(mapping), std::move(records)});
  }
}

// Returns whether the header says that more data lies in files beside this one.
bool open_mapped(Container& container, const Fd& fd, Metadata& meta, Warnings& warnings) {
  const std::string& name = container.name;
  Part& part = container.parts.emplace_back(Part{name, Mapping(fd, name), nullptr});
  const Bytes file = part.mapping.bytes();
  check_magic(name, file.first(std::min<size_t>(file.size(), kPipeHeaderSize)));
  if (has_pipe_header(file)) {
    container.form = "pipe";
    part.records = std::make_unique<Stream>(file.subspan(kPipeHeaderSize), kPipeHeaderSize);
    return false;
  }

  Cursor in(file);
  const auto header = in.read<FileHeader>();
  if (!in.ok()) throw Error("{} is cut off at byte {}, inside its header", name, file.size());
  read_attrs(name, file, header, meta);

  std::optional<Bytes> data = section_of(file, header.data);
  if (data && header.data.size > 0) {
    read_features(container, file, header, meta, warnings);
  } else {
    data = file.subspan(std::min<uint64_t>(header.data.offset, file.size()));
    container.cut_off = true;
    warnings.push_back(fmt::format(
        "{} {}, so it lacks its last records and the names and formats of its events. End perf "
        "with Ctrl-C or SIGTERM, and check that the disk is not full.",
        name,
        header.data.size == 0 ? std::string("was never finished by perf")
                              : fmt::format("is cut off at byte {}", file.size())));
  }
  part.records = std::make_unique<Stream>(*data, header.data.offset);
  return has_feature(header, kFeatureDirFormat);
}

// The file form keeps its metadata at the end, so it has to be stored first.
Fd spool(const Fd& from, Bytes start, const std::string& name) {
  const std::string copy = "the copy of " + name + " in $TMPDIR";
  Fd scratch = open_scratch_file();
  write_fully(scratch, start, copy);
  std::vector<std::byte> buffer(size_t{1} << 20);
  while (const size_t got = read_fully(from, buffer, name)) {
    write_fully(scratch, std::span(buffer).first(got), copy);
  }
  return scratch;
}

void open_unseekable(Container& container, Fd fd, Metadata& meta, Warnings& warnings) {
  const std::string& name = container.name;
  if (isatty(fd.get()) != 0)
    throw Error("{} is a terminal. Pipe a recording in, or name a file.", name);
  std::array<std::byte, kPipeHeaderSize> start{};
  check_magic(name, std::span(start).first(read_fully(fd, start, name)));
  if (!has_pipe_header(start)) {
    open_mapped(container, spool(fd, start, name), meta, warnings);
    return;
  }
  container.form = "pipe";
  container.parts.push_back(
      {name, {}, std::make_unique<PipeStream>(std::move(fd), name, start.size())});
}

Fd open_or_explain(const std::string& path) {
  Fd fd(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                    : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (fd) return fd;
  const char* remedy = errno == ENOENT   ? ". Record one with 'perf record', or name it with -i."
                       : errno == EACCES ? ". perf makes recordings private: use sudo, or chown it."
                                         : "";
  throw Error("cannot open {}: {}{}", path, strerror(errno), remedy);
}

}  // namespace

Container open_container(const std::string& path, Metadata& meta, Warnings& warnings) {
  Container container;
  container.name = path == "-" ? "standard input" : path;
  Fd fd = open_or_explain(path);
  struct stat status {};
  if (fstat(fd.get(), &status) != 0) throw system_error(container.name);

  container.has_path = path != "-" && (S_ISDIR(status.st_mode) || S_ISREG(status.st_mode));
  if (S_ISDIR(status.st_mode)) {
    if (access((path + "/data").c_str(), F_OK) != 0 && errno == ENOENT) {
      throw Error("{} is a folder, and not one made by 'perf record --threads'", container.name);
    }
    open_mapped(container, open_or_explain(path + "/data"), meta, warnings);
    container.form = "folder";
    add_thread_files(container, path);
  } else if (!S_ISREG(status.st_mode)) {
    open_unseekable(container, std::move(fd), meta, warnings);
  } else if (open_mapped(container, fd, meta, warnings)) {
    throw Error("{} is one part of a 'perf record --threads' recording. Name its folder.",
                container.name);
  }
  return container;
}

}  // namespace weave::perfdata
