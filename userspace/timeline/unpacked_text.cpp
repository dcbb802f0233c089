#include "timeline/unpacked_text.h"

#include <zlib.h>

#include <memory>

#include "base/error.h"
#include "base/progress.h"
#include "base/saved_text.h"

namespace weave::timeline {
namespace {

// Real traces shrink 10 to 40 times.
constexpr uint64_t kMostExpansion = 200;
constexpr uint64_t kAlwaysAllowed = 32 << 20;

}  // namespace

UnpackedText::UnpackedText(const std::string& path, size_t padding) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file) throw system_error("cannot open " + path);
  const std::string copy = "the copy of " + path + " in $TMPDIR";
  const Fd scratch = open_scratch_file();
  std::vector<std::byte> buffer(1 << 20);
  Progress::begin("unpacking");
  size_t size = 0;
  for (int got = 0;
       (got = gzread(file.get(), buffer.data(), static_cast<unsigned>(buffer.size()))) > 0;) {
    size += static_cast<size_t>(got);
    if (size > kAlwaysAllowed &&
        size / kMostExpansion > static_cast<uint64_t>(gzoffset(file.get())))
      throw Error("{} expands over {} times, which no trace does. If it is one, unpack it first.",
                  path, kMostExpansion);
    write_fully(scratch, std::span(buffer).first(static_cast<size_t>(got)), copy);
  }
  int error = Z_OK;
  const char* message = gzerror(file.get(), &error);
  if (error != Z_OK) throw Error("cannot unpack {}, which may be cut off", message);
  write_fully(scratch, std::vector<std::byte>(padding), copy);
  mapping_ = Mapping(scratch, copy);
  text_ = {reinterpret_cast<const char*>(mapping_.bytes().data()), size};

  if (text_.substr(0, 4).find('\0') != std::string_view::npos) {
    converted_ = to_plain_text(text_) + std::string(padding, '\0');
    text_ = std::string_view(converted_).substr(0, converted_.size() - padding);
  }
  while (text_.starts_with("\xef\xbb\xbf")) text_.remove_prefix(3);
  if (text_.ends_with('\x1a')) text_.remove_suffix(1);
}

}  // namespace weave::timeline
