#include "import/unpacked_text.h"

#include <unistd.h>
#include <zlib.h>

#include <memory>
#include <vector>

#include "base/error.h"
#include "base/progress.h"
#include "base/saved_text.h"

namespace weave::importers {
namespace {

// zlib reads a file that is not zipped as it is.
using ZippedFile = std::unique_ptr<gzFile_s, int (*)(gzFile)>;

// A small file could unzip to fill the disk. Real traces expand 10 to 40 times.
constexpr uint64_t kMaxExpansion = 200;
constexpr uint64_t kAlwaysAllowedBytes = 32 << 20;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr char kDosEndOfFile = '\x1a';

// Unzips the file into `copy`, and returns its size.
size_t unzip(gzFile file, const std::string& path, const Fd& copy, const std::string& copy_name) {
  std::vector<std::byte> buffer(1 << 20);
  size_t size = 0;
  while (true) {
    const int got = gzread(file, buffer.data(), static_cast<unsigned>(buffer.size()));
    if (got <= 0) break;
    size += static_cast<size_t>(got);
    if (size > kAlwaysAllowedBytes && size / kMaxExpansion > static_cast<uint64_t>(gzoffset(file)))
      throw Error("{} expands over {} times, which no trace does. If it is one, unpack it first.",
                  path, kMaxExpansion);
    write_fully(copy, std::span(buffer).first(static_cast<size_t>(got)), copy_name);
  }
  int error = Z_OK;
  const char* path_and_cause = gzerror(file, &error);
  if (error != Z_OK) throw Error("cannot unpack {}, which may be cut off", path_and_cause);
  return size;
}

}  // namespace

UnpackedText::UnpackedText(const std::string& path, size_t padding) {
  const ZippedFile file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw system_error("cannot open " + path);
  const std::string copy_name = "the copy of " + path + " in $TMPDIR";
  const Fd copy = open_scratch_file();
  Progress::begin("unpacking");
  const size_t size = unzip(file.get(), path, copy, copy_name);
  write_fully(copy, std::vector<std::byte>(padding), copy_name);
  mapping_ = Mapping(copy, copy_name);
  text_ = {reinterpret_cast<const char*>(mapping_.bytes().data()), size};

  // In UTF-16, the first character after any byte-order mark has a zero byte if it is ASCII.
  const bool is_utf16 = text_.substr(0, 4).find('\0') != std::string_view::npos;
  if (is_utf16) {
    converted_ = to_plain_text(text_) + std::string(padding, '\0');
    text_ = std::string_view(converted_).substr(0, converted_.size() - padding);
  }
  while (text_.starts_with(kByteOrderMark)) text_.remove_prefix(kByteOrderMark.size());
  if (text_.ends_with(kDosEndOfFile)) text_.remove_suffix(1);
}

std::string unpack_start(const std::string& path, size_t size) {
  const Fd fd = open_regular_file(path);
  const ZippedFile file(fd ? gzdopen(dup(fd.get()), "rb") : nullptr, gzclose);
  if (!file) return "";
  std::string start(size, '\0');
  const int got = gzread(file.get(), start.data(), static_cast<unsigned>(size));
  start.resize(got > 0 ? static_cast<size_t>(got) : 0);
  return start;
}

}  // namespace weave::importers
