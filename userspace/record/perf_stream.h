// Reads what `perf record -o -` writes to a pipe. That starts with records that describe the
// recording, which in a file belong in the header. The recording's own records follow.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/file.h"
#include "perfdata/metadata.h"
#include "perfdata/writer.h"

namespace weave::record {

class PerfStream {
 public:
  // Gets one whole record. `bytes` also has its header, and any data that follows the record.
  using OnRecord = std::function<void(const perfdata::Record& record, std::string_view bytes)>;

  // Throws Error.
  PerfStream();

  // Returns the end of the pipe that is to be perf's stdout.
  Fd take_write_end() { return std::move(write_end_); }
  // This is negative once perf has closed its end.
  int fd() const { return pipe_.get(); }

  // Handles what has arrived, without waiting. Returns whether anything had.
  bool read();

  // These are complete once perf has answered a command, and read() has been called since.
  perfdata::FileDescription description() const;
  const perfdata::Metadata& meta() const { return meta_; }

  // Records are held back until this is called.
  void deliver_to(OnRecord on_record);

  // Says what was wrong with the stream, or is empty.
  const std::string& failure() const { return failure_; }

 private:
  // Returns how many of the bytes were whole records.
  size_t take_records(std::string_view bytes);
  // Returns false if the record is not part of the description.
  bool add_to_description(const perfdata::Record& record, std::string_view following_data);

  Fd pipe_;
  Fd write_end_;
  std::vector<char> buffer_;
  size_t filled_ = 0;
  size_t header_bytes_left_ = perfdata::kPipeHeaderSize;
  perfdata::FileDescription description_;
  perfdata::Metadata meta_;
  OnRecord on_record_;
  std::string held_back_;
  std::string failure_;
};

}  // namespace weave::record
