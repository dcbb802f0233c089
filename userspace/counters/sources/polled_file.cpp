#include "counters/sources/polled_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace weave::sources {
namespace {

// The kernel cuts a read of such a file short only where the next line would overflow a page. So a
// read that is shorter than this has reached the end, and we need no second call to prove it.
constexpr size_t kNearlyPage = 3072;
constexpr size_t kSmallestBuffer = 128;

}  // namespace

PolledFile::PolledFile(std::string path)
    : path_(std::move(path)), fd_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)), open_error_(errno) {}

PolledFile::PolledFile() = default;
PolledFile::PolledFile(PolledFile&& other) noexcept = default;
PolledFile& PolledFile::operator=(PolledFile&& other) noexcept = default;
PolledFile::~PolledFile() = default;

std::optional<std::string_view> PolledFile::try_read() {
  if (!fd_) {
    errno = open_error_;
    return std::nullopt;
  }
  for (size_t size = 0;;) {
    if (buffer_.size() == size) buffer_.resize(std::max(2 * size, kSmallestBuffer));
    const size_t room = buffer_.size() - size;
    const ssize_t got = pread(fd_.get(), buffer_.data() + size, room, static_cast<off_t>(size));
    if (got < 0) return std::nullopt;
    size += static_cast<size_t>(got);
    if (static_cast<size_t>(got) < std::min(room, kNearlyPage))
      return std::string_view(buffer_.data(), size);
  }
}

std::string_view PolledFile::read() {
  if (const auto text = try_read()) return *text;
  throw system_error("cannot read " + path_);
}

std::optional<uint64_t> PolledFile::read_number() {
  return to_number(trim(try_read().value_or("")));
}

}  // namespace weave::sources
