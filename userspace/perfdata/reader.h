// Frames a recording's records. It gives them in file order, and knows nothing of their meaning.
#pragma once

#include "perfdata/container.h"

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

class Reader {
 public:
  // Throws Error unless `path` ("-" for standard input) is a recording.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  const std::string& name() const { return container_.name; }
  const char* form() const { return container_.form; }
  const Metadata& meta() const { return meta_; }
  Metadata& meta() { return meta_; }

  // Tells recordings apart by the start of their records. Nothing for standard input or a FIFO.
  std::optional<uint64_t> fingerprint() const;

  // Calls on_sample(record, event) for each SAMPLE and on_other(record) for the kernel's other
  // records. on_sample returns false for a malformed one, which is counted. Damage ends the walk
  // with a warning, so that whatever came before it is kept.
  template <class OnSample, class OnOther>
  void read(OnSample on_sample, OnOther on_other) {
    read_runs([&](const SampleRun& run) { for_each_sample(run, on_sample); }, on_other);
  }

  // The same, for those whose loop over samples must be tight: calls on_run(run) in its place.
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

  // For the run that on_run was given.
  template <class OnSample>
  void for_each_sample(const SampleRun& run, OnSample&& on_sample) {
    for (size_t i = 0; i < run.count; ++i) {
      if (!on_sample(Record{PERF_RECORD_SAMPLE, run.first.misc, run.body(i)}, *run.event))
        count_malformed(i * run.stride());
    }
  }

  // In place of read(), for those who want meta() alone: a pipe's lies before its first sample.
  void read_header() {
    for (Record record{}; next(record) && record.type != PERF_RECORD_SAMPLE;) continue;
  }

  // Whether the record being visited stays valid as long as the reader.
  bool is_lasting() const {
    return !inflating_ && !container_.parts[part_].mapping.bytes().empty();
  }

  // These are complete once read() has returned.
  Warnings warnings() const;
  bool cut_off() const { return container_.cut_off; }
  uint64_t malformed_samples() const { return malformed_; }

 private:
  enum class Framing { kWhole, kEnd, kPartial, kDamaged };

  bool next(Record& record);
  SampleRun take_run(const Record& first, const Event& event);
  void count_malformed(uint64_t bytes_into_run);
  static Framing frame(Stream& stream, Record& record);
  void take_user_record(const Record& record);
  void end_part(Framing why);
  void warn_damaged(std::string_view what);

  Metadata meta_;
  Warnings warnings_;
  Container container_;
  Bytes first_records_;
  size_t part_ = 0;
  std::unique_ptr<ZstdStream> zstd_;
  bool inflating_ = false;
  Stream* active_ = nullptr;
  uint64_t record_offset_ = 0;  // Inside compressed data, that of the record that holds it.
  uint64_t malformed_ = 0;
  uint64_t first_malformed_ = 0;
};

}  // namespace weave::perfdata
