#include "perfdata/reader.h"

#include <algorithm>

#include "base/progress.h"

namespace weave::perfdata {
namespace {

// Newer kernels and perfs add types one by one; a number far beyond them is not a record.
constexpr uint32_t kTypeLimit = 1024;

constexpr uint64_t kEventUpdateName = 2;
// A run is kept short, so that it is still in the first-level cache when the caller comes to it.
constexpr size_t kRunBytes = 4096;
// About three stretches of a large file are mapped at a time. They count toward the memory of a
// flight recorder, which reads its own dumps.
constexpr size_t kStretchBytes = size_t{4} << 20;

}  // namespace

Reader::Reader(const std::string& path, OpenPipe* pipe)
    : input_(open_data_files(path, pipe, meta_, warnings_)),
      first_records_(input_.files[0].records->window()) {
  Progress::begin("reading", input_.files[0].mapping.bytes().size());
}

Reader::~Reader() = default;

// The first records hold the events' ids and the first timestamps, which no two recordings share.
// The hash is FNV-1a, applied to 64-bit words instead of bytes. Side files store it.
uint64_t fingerprint_of(Bytes records) {
  constexpr uint64_t kFnvOffsetBasis = 0xcbf29ce484222325;
  constexpr uint64_t kFnvPrime = 0x100000001b3;
  uint64_t hash = kFnvOffsetBasis;
  Cursor in(records.first(std::min(records.size(), kFingerprintBytes)));
  while (in.rest().size() >= sizeof hash) hash = (hash ^ in.u64()) * kFnvPrime;
  return hash;
}

std::optional<uint64_t> Reader::fingerprint() const {
  return input_.has_path ? std::optional(fingerprint_of(first_records_)) : std::nullopt;
}

Reader::Framing Reader::frame(ByteStream& stream, Record& record) {
  if (!stream.require(sizeof(perf_event_header))) {
    return stream.window().empty() ? Framing::kEnd : Framing::kPartial;
  }
  const auto header = load<perf_event_header>(stream.window().data());
  if (header.size < sizeof header || header.type == 0 || header.type >= kTypeLimit) {
    return Framing::kDamaged;
  }
  if (!stream.require(header.size)) return Framing::kPartial;
  record = {.type = header.type,
            .misc = header.misc,
            .body = stream.window().first(header.size).subspan(sizeof header)};
  stream.consume(header.size);
  return Framing::kWhole;
}

bool Reader::next(Record& record) {
  nearby_end_ = 0;
  while (file_index_ < input_.files.size()) {
    stream_ = decompressing_ ? zstd_.get() : input_.files[file_index_].records.get();
    if (!decompressing_) Progress::reach(record_offset_ = stream_->offset());

    const Framing framing = frame(*stream_, record);
    if (framing == Framing::kWhole) {
      if (record.type < kRecordAttr) {
        if (!decompressing_) allow_nearby_samples();
        return true;
      }
      handle_user_record(record);
    } else if (decompressing_ && framing != Framing::kDamaged && zstd_->error() == nullptr) {
      decompressing_ = false;  // The rest is in the next compressed record.
    } else {
      end_file(decompressing_ ? Framing::kDamaged : framing);
    }
  }
  return false;
}

// The stretch is limited so that next() still gets to report progress, and to turn the pages.
void Reader::allow_nearby_samples() {
  constexpr size_t kLongestRecord = UINT16_MAX;
  const size_t rest = std::min(stream_->window().size(), kStretchBytes);
  if (rest > kLongestRecord) nearby_end_ = stream_->offset() + rest - kLongestRecord;
  turn_pages();
}

// Mapping and unmapping the file's pages would be a tenth of the reader's time. So another thread
// does that, ahead of the reader and behind it.
void Reader::turn_pages() {
  const Mapping& mapping = input_.files[file_index_].mapping;
  const size_t stretch = stream_->offset() / kStretchBytes;
  if (stretch == paged_stretch_ || mapping.bytes().size() < 8 * kStretchBytes) return;
  paged_stretch_ = stretch;
  pager_.start([&mapping, stretch] {
    mapping.will_read((stretch + 1) * kStretchBytes, kStretchBytes);
    if (stretch > 0) mapping.has_read((stretch - 1) * kStretchBytes, kStretchBytes);
  });
}

// Extends the run over the following records for as long as they have the same header and event.
// `first` has been consumed, so its header lies one stride before the window.
SampleRun Reader::take_run(const Record& first, const Event& event) {
  SampleRun run = {.first = first, .event = &event, .count = 1};
  const size_t stride = run.stride();
  const Bytes all = stream_->window();
  const Bytes window = all.first(std::min(all.size(), kRunBytes));
  const bool one_event = meta_.events().size() == 1;
  const auto header = load<uint64_t>(window.data() - stride);
  size_t at = 0;
  for (; window.size() - at >= stride && load<uint64_t>(window.data() + at) == header;
       at += stride) {
    if (all.size() > 2 * kRunBytes) __builtin_prefetch(all.data() + at + kRunBytes);
    if (!one_event &&
        meta_.event_of_sample({window.data() + at + sizeof header, first.body.size()}) != &event)
      break;
  }
  stream_->consume(at);
  run.count += at / stride;
  return run;
}

void Reader::count_malformed(uint64_t bytes_into_run) {
  if (malformed_++ == 0)
    first_malformed_offset_ = record_offset_ + (decompressing_ ? 0 : bytes_into_run);
}

void Reader::end_file(Framing why) {
  if (why == Framing::kEnd && zstd_ && !zstd_->window().empty()) why = Framing::kPartial;
  const std::string& name = input_.files[file_index_].name;
  if (why == Framing::kDamaged) {
    const char* zstd_error = zstd_ ? zstd_->error() : nullptr;
    warnings_.push_back(fmt::format(
        "{} is damaged at byte {} ({}); the records before that were read", name, record_offset_,
        zstd_error != nullptr ? zstd_error
                              : "not a record; in a pipe, perhaps a program's output"));
  } else if (why == Framing::kPartial && !input_.cut_off) {
    warnings_.push_back(
        fmt::format("{} is cut off inside the record at byte {}", name, record_offset_));
  }
  input_.cut_off = input_.cut_off || why != Framing::kEnd;
  zstd_.reset();
  decompressing_ = false;
  ++file_index_;
}

void Reader::warn_damaged(std::string_view what) {
  constexpr size_t kMaxWarnings = 16;
  if (warnings_.size() >= kMaxWarnings) return;
  warnings_.push_back(fmt::format("{}: the {} record at byte {} is damaged",
                                  input_.files[file_index_].name, what, record_offset_));
}

void Reader::handle_trace(const Record& record) {
  const uint64_t size = Cursor(record.body).u64();
  if (!on_trace_) {
    if (!stream_->skip(size)) end_file(Framing::kPartial);
    return;
  }
  // Reading on in a pipe overwrites the record.
  const std::vector<std::byte> body(record.body.begin(), record.body.end());
  std::vector<std::byte> data;
  const bool is_whole = stream_->skip(size, &data);
  on_trace_({.type = record.type, .misc = record.misc, .body = body}, data);
  if (!is_whole) end_file(Framing::kPartial);
}

// User records are those that perf itself writes, as opposed to the kernel.
void Reader::handle_user_record(const Record& record) {
  Cursor in(record.body);
  switch (record.type) {
    case kRecordCompressed:
    case kRecordCompressed2: {
      const Bytes data = record.type == kRecordCompressed ? in.rest() : in.take(in.u64());
      if (decompressing_ || !in.ok()) return end_file(Framing::kDamaged);
      if (!zstd_) zstd_ = std::make_unique<ZstdStream>();
      zstd_->feed(data);
      decompressing_ = true;
      return;
    }
    case kRecordAuxtraceInfo:
    case kRecordTimeConv:
      if (on_trace_) on_trace_(record, {});
      return;
    // These two are followed by data that their header's size leaves out.
    case kRecordAuxtrace:
      return handle_trace(record);
    case kRecordTracingData:
      if (decompressing_) return end_file(Framing::kDamaged);
      meta_.tracing_data.clear();
      if (!stream_->skip(in.u32(), &meta_.tracing_data)) end_file(Framing::kPartial);
      return;
    case kRecordAttr: {
      Cursor head(record.body);
      head.u32();  // type
      const uint32_t size = head.u32();
      const Bytes attr = in.take(size == 0 ? PERF_ATTR_SIZE_VER0 : size);
      if (!meta_.add_event(attr, in.rest())) end_file(Framing::kDamaged);
      return;
    }
    case kRecordFeature: {
      const uint64_t feature = in.u64();
      if (!meta_.add_feature(feature, in.rest())) warn_damaged("header");
      return;
    }
    case kRecordBuildId:
      if (!meta_.add_build_id(record)) warn_damaged("build id");
      return;
    case kRecordEventUpdate: {
      const uint64_t kind = in.u64();
      const uint64_t id = in.u64();
      if (kind == kEventUpdateName) meta_.name_event(id, text_in(in.rest()));
      return;
    }
    default:
      return;
  }
}

Warnings Reader::warnings() const {
  Warnings all = warnings_;
  if (malformed_ > 0) {
    all.push_back(
        fmt::format("{}: {} samples are malformed or of no known event, the first at byte {}",
                    name(), malformed_, first_malformed_offset_));
  }
  return all;
}

}  // namespace weave::perfdata
