// Where record bytes come from: a mapped file, a pipe, or the inside of compressed records.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/file.h"

struct ZSTD_DCtx_s;

namespace weave::perfdata {

// A window on a sequence of bytes. As it stands, all of them are in memory.
class Stream {
 public:
  explicit Stream(Bytes bytes = {}, uint64_t offset = 0) : window_(bytes), offset_(offset) {}
  virtual ~Stream() = default;

  Bytes window() const { return window_; }
  uint64_t offset() const { return offset_; }

  void consume(size_t count) {
    window_ = window_.subspan(count);
    offset_ += count;
  }

  // Tries to make the window this long. Earlier windows become invalid.
  bool require(size_t count) {
    while (window_.size() < count) {
      if (!grow()) return false;
    }
    return true;
  }

  // Consumes bytes that may lie far past the window, and keeps them if `copy` is given.
  bool pass(uint64_t count, std::vector<std::byte>* copy = nullptr);

 protected:
  virtual bool grow() { return false; }

  Bytes window_;

 private:
  uint64_t offset_;
};

class BufferedStream : public Stream {
 protected:
  explicit BufferedStream(uint64_t offset) : Stream({}, offset) {}

  // Writes more bytes to `space` and returns how many; 0 if there are none now.
  virtual size_t produce(std::span<std::byte> space) = 0;

 private:
  bool grow() final;

  std::vector<std::byte> buffer_;
};

class PipeStream final : public BufferedStream {
 public:
  PipeStream(Fd fd, std::string name, uint64_t offset)
      : BufferedStream(offset), fd_(std::move(fd)), name_(std::move(name)) {}

 private:
  size_t produce(std::span<std::byte> space) override;

  Fd fd_;
  std::string name_;
};

// All compressed records of a file make one zstd stream, and an inner record may straddle two.
// However far they expand, only one buffer's worth is in memory.
class ZstdStream final : public BufferedStream {
 public:
  ZstdStream();

  // `compressed` must stay valid until require() fails.
  void feed(Bytes compressed) { input_ = compressed; }
  // The reason, once the data has proved corrupt.
  const char* error() const { return error_; }

 private:
  size_t produce(std::span<std::byte> space) override;

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Bytes input_;
  uint64_t taken_ = 0, given_ = 0;
  const char* error_ = nullptr;
};

}  // namespace weave::perfdata
