#include "import/byte_source.h"

#include <sys/stat.h>
#include <zlib.h>

#include <vector>

#include "base/error.h"
#include "base/saved_text.h"

namespace weave::importers {
namespace {

constexpr std::string_view kGzipMagic = "\x1f\x8b";

class FileSource final : public ByteSource {
 public:
  FileSource(Fd fd, const std::string& name, std::string first_bytes)
      : ByteSource(name, std::move(first_bytes)), fd_(std::move(fd)) {}

  Mapping map() override {
    struct stat status {};
    if (fstat(fd_.get(), &status) == 0 && S_ISREG(status.st_mode)) return {fd_, name()};
    return ByteSource::map();
  }
  uint64_t file_bytes_read() const override { return bytes_read_; }

 private:
  size_t produce(std::span<char> space) override {
    const size_t got = read_fully(fd_, std::as_writable_bytes(space), name());
    bytes_read_ += got;
    return got;
  }

  Fd fd_;
  uint64_t bytes_read_ = 0;
};

// zlib's gzread() would do, but that it can read only from a descriptor.
class GzipSource final : public ByteSource {
 public:
  explicit GzipSource(std::shared_ptr<ByteSource> zipped)
      : ByteSource(zipped->name()), zipped_(std::move(zipped)) {
    constexpr int kGzipWindowBits = 16 + MAX_WBITS;
    if (inflateInit2(&stream_, kGzipWindowBits) != Z_OK) throw std::bad_alloc();
  }
  GzipSource(const GzipSource&) = delete;
  GzipSource& operator=(const GzipSource&) = delete;
  ~GzipSource() override { inflateEnd(&stream_); }

  bool is_zipped() const override { return true; }
  std::string damage() const override { return damage_; }
  uint64_t file_bytes_read() const override { return zipped_->file_bytes_read(); }

 private:
  // A small file could unzip to fill the disk. Real traces expand 10 to 40 times.
  static constexpr uint64_t kMaxExpansion = 200;
  static constexpr uint64_t kAlwaysAllowedBytes = 32 << 20;
  static constexpr size_t kInputBytes = 1 << 15;

  size_t produce(std::span<char> space) override {
    stream_.next_out = reinterpret_cast<Bytef*>(space.data());
    stream_.avail_out = static_cast<uInt>(space.size());
    while (stream_.avail_out > 0 && !has_ended_) unzip_more();
    const size_t got = space.size() - stream_.avail_out;
    size_ += got;
    if (size_ > kAlwaysAllowedBytes && size_ / kMaxExpansion > file_bytes_read()) {
      throw Error("{} expands over {} times, which no trace does. If it is one, unpack it first.",
                  name(), kMaxExpansion);
    }
    return got;
  }

  // A file may have several members, one after another, and padding after the last.
  void unzip_more() {
    if (stream_.avail_in == 0) {
      stream_.next_in = reinterpret_cast<Bytef*>(input_.data());
      stream_.avail_in = static_cast<uInt>(zipped_->read(input_));
    }
    has_ended_ = is_between_members_ &&
                 (stream_.avail_in == 0 || static_cast<char>(*stream_.next_in) != kGzipMagic[0]);
    if (has_ended_) return;
    const int result = inflate(&stream_, Z_NO_FLUSH);
    is_between_members_ = result == Z_STREAM_END;
    if (is_between_members_) {
      inflateReset(&stream_);
    } else if (result != Z_OK) {
      has_ended_ = true;
      damage_ = stream_.msg == nullptr ? "its gzip stream is cut off"
                                       : fmt::format("its gzip stream is damaged: {}", stream_.msg);
    }
  }

  std::shared_ptr<ByteSource> zipped_;
  std::vector<char> input_ = std::vector<char>(kInputBytes);
  z_stream stream_ = {};
  uint64_t size_ = 0;
  bool is_between_members_ = false;
  bool has_ended_ = false;
  std::string damage_;
};

// Editors on Windows save UTF-16. No profiler does, so such a file is small enough for memory.
class Utf16Source final : public ByteSource {
 public:
  explicit Utf16Source(ByteSource& utf16)
      : ByteSource(utf16.name()), text_(to_plain_text(chars_of(utf16.map()))), rest_(text_) {}

  uint64_t file_bytes_read() const override { return text_.size() - rest_.size(); }

 private:
  size_t produce(std::span<char> space) override {
    const size_t got = rest_.copy(space.data(), space.size());
    rest_.remove_prefix(got);
    return got;
  }

  std::string text_;
  std::string_view rest_;
};

}  // namespace

std::string_view ByteSource::peek(size_t size) {
  for (size_t got = 1; got > 0 && peeked_.size() < size;) {
    const size_t known = peeked_.size();
    peeked_.resize(size);
    got = produce(std::span(peeked_).subspan(known));
    peeked_.resize(known + got);
  }
  return std::string_view(peeked_).substr(0, size);
}

size_t ByteSource::read(std::span<char> space) {
  if (peeked_.empty()) return produce(space);
  const size_t got = peeked_.copy(space.data(), space.size());
  peeked_.erase(0, got);
  return got;
}

Mapping ByteSource::map() {
  const std::string copy_name = "the copy of " + name_ + " in $TMPDIR";
  const Fd copy = open_scratch_file();
  std::vector<char> buffer(1 << 18);
  while (const size_t got = read(buffer))
    write_fully(copy, std::as_bytes(std::span(buffer).first(got)), copy_name);
  return {copy, copy_name};
}

std::shared_ptr<ByteSource> open_bytes(Fd fd, const std::string& name, std::string first_bytes) {
  // Some tools zip a file that the profiler has already zipped.
  constexpr int kMaxLayers = 3;
  std::shared_ptr<ByteSource> source =
      std::make_shared<FileSource>(std::move(fd), name, std::move(first_bytes));
  for (int layer = 0; layer < kMaxLayers && source->peek(kGzipMagic.size()) == kGzipMagic; ++layer)
    source = std::make_shared<GzipSource>(std::move(source));
  return source;
}

std::shared_ptr<ByteSource> as_text(std::shared_ptr<ByteSource> source) {
  // In UTF-16, the first character after any byte order mark has a zero byte if it is ASCII.
  if (source->peek(4).find('\0') == std::string_view::npos) return source;
  return std::make_shared<Utf16Source>(*source);
}

}  // namespace weave::importers
