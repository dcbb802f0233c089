// Writes an output file so that a failure leaves the old one in place.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/file.h"

namespace weave {

// The text goes to a temporary file beside the path, and commit() renames that file to the path.
// Without a commit(), the destructor removes it.
class NewFile {
 public:
  explicit NewFile(std::string path, mode_t mode = 0666);
  ~NewFile();
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;

  void write(std::string_view text);
  void commit();

 private:
  void flush();

  std::string path_, temporary_path_, buffer_;
  Fd fd_;
};

}  // namespace weave
