// Opens a recording in any of its forms: a file, a pipe, or the folder of `perf record --threads`.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/file.h"
#include "perfdata/byte_stream.h"

namespace weave::perfdata {

class Metadata;

// One file of records. Only a folder has more than one.
struct DataFile {
  std::string name;
  Mapping mapping = {};  // It is empty for a pipe, which is read as it comes.
  std::unique_ptr<ByteStream> records = {};
};

struct DataFiles {
  std::string name;           // This is what messages call the recording.
  const char* form = "file";  // The others are "pipe" and "folder".
  std::vector<DataFile> files;
  bool has_path = false;  // Whether `name` is a path at which it can be opened again.
  bool cut_off = false;
};

// A pipe whose first bytes have been read, to find out what it carries.
struct OpenPipe {
  Fd fd;
  std::string start;
};

// Reads as much as the header of perf's stream takes. Throws Error if `fd` is a terminal.
OpenPipe read_start(Fd fd, const std::string& name);

// Reads the header, and whatever metadata does not come as records. "-" is standard input. If
// there is a `pipe`, that is read, and `path` only names it.
DataFiles open_data_files(const std::string& path, OpenPipe* pipe, Metadata& meta,
                          Warnings& warnings);

}  // namespace weave::perfdata
