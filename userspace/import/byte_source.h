// Reads a trace's bytes in order, from a file or a pipe, and unzips them on the way.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"

namespace weave::importers {

// Its functions throw Error.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Returns the next `size` bytes, or all that are left, without consuming them.
  std::string_view peek(size_t size);
  // Returns how many bytes it has put into `space`. That is 0 only at the end.
  size_t read(std::span<char> space);
  // Maps all the bytes, of which none may have been read. Only a plain file needs no copy.
  virtual Mapping map();

  const std::string& name() const { return name_; }
  virtual bool is_zipped() const { return false; }
  // Why the bytes ended early, or an empty string if they did not.
  virtual std::string damage() const { return ""; }
  // How much of the file itself has been read, before any unzipping.
  virtual uint64_t file_bytes_read() const = 0;

 protected:
  explicit ByteSource(std::string name, std::string first_bytes = "")
      : name_(std::move(name)), peeked_(std::move(first_bytes)) {}

 private:
  virtual size_t produce(std::span<char> space) = 0;

  std::string name_;
  std::string peeked_;
};

// `first_bytes` have already been read from `fd`.
std::shared_ptr<ByteSource> open_bytes(Fd fd, const std::string& name,
                                       std::string first_bytes = "");

// Returns a source of the same text in UTF-8.
std::shared_ptr<ByteSource> as_text(std::shared_ptr<ByteSource> source);

// A file that has been converted twice may have two.
inline std::string_view without_byte_order_marks(std::string_view text) {
  constexpr std::string_view kMark = "\xef\xbb\xbf";
  while (text.starts_with(kMark)) text.remove_prefix(kMark.size());
  return text;
}

inline std::string_view chars_of(const Mapping& mapping) {
  return {reinterpret_cast<const char*>(mapping.bytes().data()), mapping.bytes().size()};
}

}  // namespace weave::importers
