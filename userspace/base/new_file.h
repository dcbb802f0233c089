// Writes an output file so that a failure leaves the old one in place.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>

#include "base/file.h"

namespace weave {

// The text goes to a file that has no name, in the path's folder, and commit() puts that file at
// the path. So nothing is left behind if the program fails or is killed before that.
class NewFile {
 public:
  explicit NewFile(std::string path, mode_t mode = 0666);

  void write(std::string_view text);
  void commit();

 private:
  void flush();

  std::string path_, buffer_;
  mode_t mode_;
  Fd fd_;
};

}  // namespace weave
