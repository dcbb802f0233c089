// Writes a perf.data file in its ordinary form: a header and the events, then the records, and last
// the feature sections.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/format.h"

struct ZSTD_CCtx_s;

namespace weave::perfdata {

struct EventDescription {
  perf_event_attr attr;
  std::string newer_fields = {};  // What follows `attr`, if perf's struct is longer than ours.
  std::vector<uint64_t> ids = {};
  std::string name = {};
};

// All that a file holds besides its records.
struct FileDescription {
  std::vector<EventDescription> events;
  std::map<uint32_t, std::string> features;  // The writer adds the events' names itself.
};

// After each flush the file is complete, so stock perf can read it even if we are killed. If a
// method throws Error, the file is left as it was after the last flush, and the writer is spent.
class Writer {
 public:
  // `file` must be empty, and must outlive the writer. `path` names it in errors. A
  // `compression_level` of 0 means none, and any other is zstd's.
  Writer(const Fd& file, std::string path, FileDescription description, int compression_level);
  ~Writer();

  // Takes whole records, with their headers.
  void append(std::string_view records);
  // perf's own records, as opposed to the kernel's, are never compressed.
  void append_uncompressed(std::string_view records);
  void flush();

  // Returns at least the size that the file would have if it were flushed now.
  uint64_t size() const {
    return records_end() + ready_.size() + to_compress_.size() + trailer_.size();
  }
  // The fingerprint cannot change once the file has enough records.
  bool has_final_fingerprint() const;
  uint64_t fingerprint() const;

 private:
  void compress_waiting_records();
  uint64_t records_end() const { return header_.data.offset + header_.data.size; }
  void write_at(uint64_t offset, std::string_view bytes);
  void write_header(uint64_t records_size);
  void write_trailer(uint64_t offset);

  const Fd& file_;
  std::string path_;
  std::map<uint32_t, std::string> features_;
  FileHeader header_{};
  std::string trailer_;
  std::string to_compress_;
  std::string ready_;  // These bytes are written at the next flush.
  std::string first_records_;
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> zstd_;
};

}  // namespace weave::perfdata
