// Writes a recording to its two files as it comes.
#pragma once

#include <optional>

#include "record/destination.h"
#include "record/output.h"
#include "record/size_limit.h"

namespace weave::record {

struct FileOptions {
  std::string path;
  std::string folder = {};  // It is made if it is missing.
  std::optional<User> owner = {};
  int compression_level = 0;
};

class FileDestination final : public Destination {
 public:
  // Creates the partial files. A `max_size` of 0 means none. Throws Error.
  FileDestination(const FileOptions& options, uint64_t max_size);

  void begin(perfdata::FileDescription description, const perfdata::SideChunks& preamble) override;
  bool has_begun() const { return writer_.has_value(); }
  void add_record(std::string_view bytes) override;
  void add_side_records(const perfdata::SideChunks& chunks) override;
  void add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) override;
  void add_facts(const perfdata::SideChunks& chunks) override;
  bool has_definition(weave_stream /*stream*/, uint32_t /*pid*/, uint32_t /*id*/) const override {
    return true;
  }

  void check_limits() override { limit_.update(size()); }
  std::string limit_reached() const override { return limit_.reached(); }
  void flush() override;

  void announce_end() override { output_.announce_end(); }
  std::string finish(bool has_succeeded) override;
  void discard() override { output_.discard(); }

 private:
  uint64_t size() const { return writer_->size() + output_.side_file_size(); }
  void append_to_side_file(const perfdata::SideChunks& chunks);
  void write_fingerprint();

  OutputFiles output_;
  SizeLimit limit_;
  int compression_level_;
  std::optional<perfdata::Writer> writer_;
  bool has_fingerprint_ = false;
};

}  // namespace weave::record
