// Writes a recording's side file. side_format.h describes the format.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>

#include "base/file.h"
#include "perfdata/side_format.h"

namespace weave::perfdata {

// Encodes values as chunks, in memory, so that they can be written together.
class SideChunks {
 public:
  void add_fingerprint(uint64_t fingerprint);
  void add_memory_map(const SavedMemoryMap& map);
  void add_host(const RecordedHost& host);
  void add_clocks(const ClockSnapshot& clocks);
  void add_rank(uint32_t rank);
  void add_dump_window(const DumpWindow& window);
  void add_job_end(const JobEnd& end);
  void add_absence(const Absence& absence);
  void add_counted_gpu(const CountedGpu& gpu);
  void add_wakeups(std::span<const OutsideWakeup> wakeups);
  // Adds no chunk if there is no work.
  void add_unfinished_work(std::span<const UnfinishedWork> work);

  // `format` is text in the form of a tracefs format file.
  void add_tracepoint_format(std::string_view system, std::string_view format);
  void add_record_format(std::string_view system, std::string_view format);

  void add_kernel_symbols(std::string_view kallsyms_lines);
  void add_perf_map(uint32_t pid, std::string_view text);
  void add_functions(std::string_view file_key, std::string_view lines);
  void add_source_lines(std::string_view file_key, std::string_view lines);
  void add_binary(std::string_view build_id, std::string_view contents);

  // The records of one process go between begin_records() and end_records(), with no other call in
  // between. If there are none, no chunk is added. A record's size must fit in SideRecordHeader.
  void begin_records(uint32_t pid);
  void add_record(uint16_t format_id, uint32_t tid, std::string_view raw_data);
  void end_records();

  void append(const SideChunks& other) { bytes_ += other.bytes_; }

  std::string_view bytes() const { return bytes_; }
  // Keeps the memory for the next chunks.
  void clear() { bytes_.clear(); }

 private:
  // Joins the parts with NUL bytes.
  void add_chunk(ChunkType type, std::initializer_list<std::string_view> parts);

  std::string bytes_;
  size_t records_start_ = 0;  // Where the chunk that begin_records() opened starts in `bytes_`.
};

// Appends to a side file while the job runs. The file is valid after each append, so a recorder
// that is killed leaves one that can be read.
class SideWriter {
 public:
  // `file` must be empty. `path` names it in errors.
  SideWriter(Fd file, std::string path);

  const Fd& file() const { return file_; }
  off_t size() const { return size_; }

  // Writes all of the chunks or, if it throws Error, none of them.
  void append(const SideChunks& chunks);

 private:
  void write_or_roll_back(std::string_view bytes);

  Fd file_;
  std::string path_;
  off_t size_ = 0;
};

// Gives a finished recording a new side file that holds only the memory map. Throws Error.
void write_side_file(const std::string& recording, const SavedMemoryMap& map);

}  // namespace weave::perfdata
