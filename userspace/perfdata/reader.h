// Frames a recording's records. It gives them in file order, and knows nothing of their meaning.
#pragma once

#include "perfdata/container.h"

namespace weave::perfdata {

class Reader {
 public:
  // Throws Error unless `path` ("-" for standard input) is a recording.
  explicit Reader(const std::string& path);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;

  const std::string& name() const { return container_.name; }
  const char* form() const { return container_.form; }
  const Metadata& meta() const { return meta_; }

  // Tells recordings apart by the start of their records. Nothing for standard input or a FIFO.
  std::optional<uint64_t> fingerprint() const;

  // Calls on_sample(record, event) for each SAMPLE and on_other(record) for the kernel's other
  // records. on_sample returns false for a malformed one, which is counted. Damage ends the walk
  // with a warning, so that whatever came before it is kept.
  template <class OnSample, class OnOther>
  void read(OnSample on_sample, OnOther on_other) {
    Record record{};
    while (next(record)) {
      if (record.type == PERF_RECORD_SAMPLE) {
        deliver(record, on_sample, record_offset_);
        read_samples_in_window(on_sample);
      } else {
        on_other(record);
      }
    }
  }

  // In place of read(), for those who want meta() alone: a pipe's lies before its first sample.
  void read_header() {
    for (Record record{}; next(record) && record.type != PERF_RECORD_SAMPLE;) continue;
  }

  // These are complete once read() has returned.
  Warnings warnings() const;
  bool cut_off() const { return container_.cut_off; }
  uint64_t malformed_samples() const { return malformed_; }

 private:
  enum class Framing { kWhole, kEnd, kPartial, kDamaged };

  template <class OnSample>
  void deliver(const Record& record, OnSample& on_sample, uint64_t offset) {
    const Event* event = meta_.event_of_sample(record.body);
    if (event == nullptr || !on_sample(record, *event)) [[unlikely]] {
      if (malformed_++ == 0) first_malformed_ = offset;
    }
  }

  // The hot loop: samples come in long runs, which need none of next()'s cases.
  template <class OnSample>
  void read_samples_in_window(OnSample& on_sample) {
    const Bytes window = active_->window();
    size_t at = 0;
    while (window.size() - at >= sizeof(perf_event_header)) {
      const auto header = load<perf_event_header>(window.data() + at);
      if (header.type != PERF_RECORD_SAMPLE || header.size < sizeof header ||
          header.size > window.size() - at) {
        break;
      }
      const Bytes body = window.subspan(at + sizeof header, header.size - sizeof header);
      deliver({header.type, header.misc, body}, on_sample,
              inflating_ ? record_offset_ : active_->offset() + at);
      at += header.size;
    }
    active_->consume(at);
  }

  bool next(Record& record);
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
