// Divides a recording into records. It gives them in the order of the file, and knows nothing of
// their meaning.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/background.h"
#include "base/error.h"
#include "perfdata/data_files.h"
#include "perfdata/metadata.h"

namespace weave::perfdata {

// Adjacent samples of one event that have the same header, and so the same size.
struct SampleRun {
  Record first;
  const Event* event;
  size_t count;

  size_t stride() const { return sizeof(perf_event_header) + first.body.size(); }
  Bytes body(size_t index) const {
    return {first.body.data() + index * stride(), first.body.size()};
  }
};

// Returns a hash of the first kFingerprintBytes of a recording's records.
inline constexpr size_t kFingerprintBytes = size_t{256} << 10;
uint64_t fingerprint_of(Bytes records);

class Reader {
 public:
  // Throws Error unless `path` ("-" for standard input) is a recording.
  explicit Reader(const std::string& path, OpenPipe* pipe = nullptr);
  ~Reader();
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  const std::string& name() const { return input_.name; }
  const char* form() const { return input_.form; }
  const Metadata& meta() const { return meta_; }
  Metadata& meta() { return meta_; }

  // Returns a hash of the first records, which tells one recording from another. Standard input
  // and FIFOs have none.
  std::optional<uint64_t> fingerprint() const;

  // Calls on_sample(record, event) for each SAMPLE and on_other(record) for the kernel's other
  // records. on_sample returns false for a malformed one, which is counted. Damage ends the walk
  // with a warning, so that whatever came before it is kept.
  template <class OnSample, class OnOther>
  void read(OnSample on_sample, OnOther on_other) {
    for (Record record{}; next_nearby_sample(record) || next(record);) {
      if (record.type != PERF_RECORD_SAMPLE) {
        on_other(record);
        continue;
      }
      const Event* event = meta_.event_of_sample(record.body);
      if (event == nullptr || !on_sample(record, *event)) count_malformed(0);
    }
  }

  // Like read(), but calls on_run(run) once for each SampleRun, for a caller that needs a tight
  // loop of its own over the samples.
  template <class OnRun, class OnOther>
  void read_runs(OnRun on_run, OnOther on_other) {
    for (Record record{}; next(record);) {
      if (record.type != PERF_RECORD_SAMPLE) {
        on_other(record);
      } else if (const Event* event = meta_.event_of_sample(record.body)) {
        on_run(take_run(record, *event));
      } else {
        count_malformed(0);
      }
    }
  }

  // Calls on_sample as read() does, for each sample of the run that on_run has just been given.
  template <class OnSample>
  void for_each_sample(const SampleRun& run, OnSample&& on_sample) {
    for (size_t i = 0; i < run.count; ++i) {
      if (!on_sample(Record{PERF_RECORD_SAMPLE, run.first.misc, run.body(i)}, *run.event))
        count_malformed(i * run.stride());
    }
  }

  // A PMU such as Arm's SPE writes a trace of its own in place of samples. From now on, reading
  // calls on_trace(record, data) for perf's records about such traces. Only an AUXTRACE has data.
  using OnTrace = std::function<void(const Record& record, Bytes data)>;
  void watch_traces(OnTrace on_trace) { on_trace_ = std::move(on_trace); }

  // Call this instead of read() if only meta() is needed. A pipe sends its metadata as records, so
  // this reads up to the first sample.
  void read_header() {
    for (Record record{}; next(record) && record.type != PERF_RECORD_SAMPLE;) continue;
  }

  // Returns whether the record being visited stays in memory for as long as the reader lives. One
  // from a pipe or from compressed data does not.
  bool is_lasting() const {
    return !decompressing_ && !input_.files[file_index_].mapping.bytes().empty();
  }

  // These are complete once read() has returned.
  Warnings warnings() const;
  bool cut_off() const { return input_.cut_off; }
  uint64_t malformed_samples() const { return malformed_; }

 private:
  static constexpr size_t kFetchAheadBytes = 4096;

  enum class Framing {
    kWhole,    // A record was taken.
    kEnd,      // The bytes ended between two records.
    kPartial,  // The bytes ended inside a record.
    kDamaged,  // The bytes are not a record.
  };

  // Finds the next record of the kernel's, and handles perf's own on the way.
  bool next(Record& record);
  // Does what next() does for most records, and is inlined. It returns false, and consumes nothing,
  // unless the next record is a sample that lies well inside the stream's window.
  bool next_nearby_sample(Record& record) {
    if (stream_ == nullptr || stream_->offset() >= nearby_end_) return false;
    const std::byte* const start = stream_->window().data();
    const auto header = load<perf_event_header>(start);
    if (header.type != PERF_RECORD_SAMPLE || header.size < sizeof header) return false;
    record = {.type = PERF_RECORD_SAMPLE,
              .misc = header.misc,
              .body = {start + sizeof header, header.size - sizeof header}};
    record_offset_ = stream_->offset();
    stream_->consume(header.size);
    // Each record's place depends on the size of the one before, so the CPU cannot fetch ahead by
    // itself. Three cache lines for each record keep up with samples that have no stack.
    for (size_t line = 0; line < 3; ++line)
      __builtin_prefetch(start + kFetchAheadBytes + 64 * line);
    return true;
  }
  void allow_nearby_samples();
  void turn_pages();
  SampleRun take_run(const Record& first, const Event& event);
  void count_malformed(uint64_t bytes_into_run);
  static Framing frame(ByteStream& stream, Record& record);
  void handle_user_record(const Record& record);
  void handle_trace(const Record& record);
  void end_file(Framing why);
  void warn_damaged(std::string_view what);

  Metadata meta_;
  Warnings warnings_;
  DataFiles input_;
  Bytes first_records_;
  size_t file_index_ = 0;
  std::unique_ptr<ZstdStream> zstd_;
  bool decompressing_ = false;
  ByteStream* stream_ = nullptr;
  // The current record's offset in its file. In compressed data, it is that of the outer record.
  uint64_t record_offset_ = 0;
  uint64_t malformed_ = 0;
  uint64_t first_malformed_offset_ = 0;
  // A record that starts before this offset in `stream_` lies wholly in its window, whatever its
  // size.
  uint64_t nearby_end_ = 0;
  size_t paged_stretch_ = 0;  // The stretch of the file that turn_pages() last found the reader in.
  OnTrace on_trace_;
  Background pager_;
};

}  // namespace weave::perfdata
