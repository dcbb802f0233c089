#include "perfdata/byte_stream.h"

#include <zstd.h>

#include <algorithm>
#include <cstring>

#include "base/error.h"

namespace weave::perfdata {
namespace {

// This holds several of the largest records, which are 64 KiB.
constexpr size_t kBufferSize = size_t{256} << 10;

// A small damaged file could expand almost without end. The most that real data shrinks is about
// 1,000 times, when its samples all copy the same 64 KiB of stack.
constexpr uint64_t kMaxExpansion = 2000;
constexpr uint64_t kBytesAlwaysAllowed = 64 << 20;

}  // namespace

bool ByteStream::skip(uint64_t count, std::vector<std::byte>* copy) {
  while (count > 0) {
    if (!require(1)) return false;
    const Bytes part = window_.first(std::min<uint64_t>(count, window_.size()));
    if (copy != nullptr) copy->insert(copy->end(), part.begin(), part.end());
    consume(part.size());
    count -= part.size();
  }
  return true;
}

bool BufferedStream::grow() {
  buffer_.resize(kBufferSize);
  const size_t kept = window_.size();
  if (kept > 0) memmove(buffer_.data(), window_.data(), kept);
  const size_t added = produce(std::span(buffer_).subspan(kept));
  window_ = std::span(buffer_).first(kept + added);
  return added > 0;
}

PipeStream::PipeStream(Fd fd, std::string name, uint64_t offset)
    : BufferedStream(offset), fd_(std::move(fd)), name_(std::move(name)) {}

size_t PipeStream::produce(std::span<std::byte> space) {
  for (;;) {
    const ssize_t got = read(fd_.get(), space.data(), space.size());
    if (got >= 0) return static_cast<size_t>(got);
    if (errno != EINTR) throw system_error(name_);
  }
}

ZstdStream::ZstdStream() : BufferedStream(0), context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

size_t ZstdStream::produce(std::span<std::byte> space) {
  ZSTD_outBuffer out = {space.data(), space.size(), 0};
  while (error_ == nullptr && out.pos == 0) {
    // zstd may hold output back, so it is called even when there is no more input.
    ZSTD_inBuffer in = {input_.data(), input_.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &out, &in);
    if (ZSTD_isError(result) != 0) error_ = ZSTD_getErrorName(result);
    input_ = input_.subspan(in.pos);
    bytes_in_ += in.pos;
    if (in.pos == 0) break;
  }
  bytes_out_ += out.pos;
  if (bytes_out_ > kBytesAlwaysAllowed && bytes_out_ / kMaxExpansion > bytes_in_)
    error_ = "it expands further than any recording does";
  return out.pos;
}

}  // namespace weave::perfdata
