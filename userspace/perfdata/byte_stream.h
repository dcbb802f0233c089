// The sources of record bytes: a mapped file, a pipe, or the inside of compressed records.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/file.h"

struct ZSTD_DCtx_s;

namespace weave::perfdata {

// A sequence of bytes, of which the window is the part that is in memory and not yet consumed. In
// this base class the window holds all of them from the start.
class ByteStream {
 public:
  explicit ByteStream(Bytes bytes = {}, uint64_t offset = 0) : window_(bytes), offset_(offset) {}
  virtual ~ByteStream() = default;

  Bytes window() const { return window_; }
  // Returns the window's position in the whole sequence.
  uint64_t offset() const { return offset_; }

  void consume(size_t count) {
    window_ = window_.subspan(count);
    offset_ += count;
  }

  // Tries to make the window at least this long. That may move it, so earlier windows are invalid.
  bool require(size_t count) {
    while (window_.size() < count) {
      if (!grow()) return false;
    }
    return true;
  }

  // Consumes bytes that may reach far past the window, and appends them to `copy` if that is
  // given. Returns false if the sequence ends first.
  bool skip(uint64_t count, std::vector<std::byte>* copy = nullptr);

 protected:
  virtual bool grow() { return false; }

  Bytes window_;

 private:
  uint64_t offset_;
};

// A stream whose bytes arrive bit by bit in a buffer of fixed size.
class BufferedStream : public ByteStream {
 protected:
  explicit BufferedStream(uint64_t offset) : ByteStream({}, offset) {}

  // Writes more bytes to `space` and returns how many, which is 0 if there are none at present.
  virtual size_t produce(std::span<std::byte> space) = 0;

 private:
  bool grow() final;

  std::vector<std::byte> buffer_;
};

class PipeStream final : public BufferedStream {
 public:
  PipeStream(Fd fd, std::string name, uint64_t offset);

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
  // Returns null until the data has proved corrupt, and then the reason.
  const char* error() const { return error_; }

 private:
  size_t produce(std::span<std::byte> space) override;

  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Bytes input_;
  uint64_t bytes_in_ = 0, bytes_out_ = 0;
  const char* error_ = nullptr;
};

}  // namespace weave::perfdata
