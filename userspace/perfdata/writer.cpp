#include "perfdata/writer.h"

#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "perfdata/encoding.h"
#include "perfdata/reader.h"

namespace weave::perfdata {
namespace {

// Each flush also rewrites the trailer, which is small beside this.
constexpr size_t kFlushBytes = size_t{1} << 20;

// A record's size has 16 bits. This much input fits in one even if it does not shrink at all.
constexpr size_t kBytesPerCompressedRecord = size_t{60} << 10;

std::string encode_attr(const EventDescription& event, uint32_t size) {
  perf_event_attr attr = event.attr;
  attr.size = size;
  std::string bytes;
  put(bytes, attr);
  bytes += event.newer_fields;
  bytes.resize(size);
  return bytes;
}

// perf refuses a file whose attrs are longer than its own, so we leave out the fields at their end
// that are zero in all events. That stops at the size of perf 5.10's.
uint32_t choose_attr_size(const std::vector<EventDescription>& events) {
  size_t size = PERF_ATTR_SIZE_VER6;
  for (const EventDescription& event : events) {
    const auto whole_size = static_cast<uint32_t>(sizeof event.attr + event.newer_fields.size());
    size = std::max(size, encode_attr(event, whole_size).find_last_not_of('\0') + 1);
  }
  return static_cast<uint32_t>((size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t));
}

std::string encode_event_names(const std::vector<EventDescription>& events, uint32_t attr_size) {
  std::string section;
  put(section, static_cast<uint32_t>(events.size()));
  put(section, attr_size);
  for (const EventDescription& event : events) {
    section += encode_attr(event, attr_size);
    put(section, static_cast<uint32_t>(event.ids.size()));
    put_counted_text(section, event.name);
    for (const uint64_t id : event.ids) put(section, id);
  }
  return section;
}

std::string encode_compression(int level) {
  struct {
    uint32_t version = 0;
    uint32_t type = 1;  // zstd
    uint32_t level;
    uint32_t ratio = 0;
    uint32_t largest_output = 1 << 20;  // perf unpacks each record into a buffer of this size.
  } const compression = {.level = static_cast<uint32_t>(level)};
  std::string section;
  put(section, compression);
  return section;
}

}  // namespace

Writer::Writer(const Fd& file, std::string path, FileDescription description, int compression_level)
    : file_(file),
      path_(std::move(path)),
      features_(std::move(description.features)),
      zstd_(compression_level != 0 ? ZSTD_createCCtx() : nullptr, ZSTD_freeCCtx) {
  const uint32_t attr_size = choose_attr_size(description.events);
  features_[kFeatureEventDesc] = encode_event_names(description.events, attr_size);
  if (zstd_) {
    ZSTD_CCtx_setParameter(zstd_.get(), ZSTD_c_compressionLevel, compression_level);
    features_[kFeatureCompressed] = encode_compression(compression_level);
  }
  for (const auto& [feature, section] : features_)
    header_.features[feature / 64] |= uint64_t{1} << feature % 64;

  std::string ids, attrs;
  for (const EventDescription& event : description.events) {
    attrs += encode_attr(event, attr_size);
    put(attrs, Section{.offset = sizeof header_ + ids.size(),
                       .size = event.ids.size() * sizeof(uint64_t)});
    for (const uint64_t id : event.ids) put(ids, id);
  }
  header_.magic = kMagic;
  header_.size = sizeof header_;
  header_.attr_size = attr_size + sizeof(Section);
  header_.attrs = {.offset = sizeof header_ + ids.size(), .size = attrs.size()};
  header_.data.offset = header_.attrs.offset + header_.attrs.size;
  write_at(sizeof header_, ids + attrs);
  // A file without records would look unfinished.
  put(ready_, kFinishedRound);
  flush();
}

Writer::~Writer() = default;

void Writer::append(std::string_view records) {
  std::string& buffer = zstd_ ? to_compress_ : ready_;
  buffer += records;
  if (buffer.size() >= kFlushBytes) flush();
}

void Writer::append_uncompressed(std::string_view records) {
  compress_waiting_records();
  ready_ += records;
  if (ready_.size() >= kFlushBytes) flush();
}

// All compressed records of a file are one zstd stream, which is flushed at the end of each.
void Writer::compress_waiting_records() {
  for (size_t done = 0; done < to_compress_.size(); done += kBytesPerCompressedRecord) {
    const auto part = std::string_view(to_compress_).substr(done, kBytesPerCompressedRecord);
    std::string packed(UINT16_MAX - sizeof(perf_event_header), '\0');
    ZSTD_inBuffer input = {.src = part.data(), .size = part.size(), .pos = 0};
    ZSTD_outBuffer output = {.dst = packed.data(), .size = packed.size(), .pos = 0};
    if (const size_t left = ZSTD_compressStream2(zstd_.get(), &output, &input, ZSTD_e_flush))
      throw Error("cannot compress {}: {}", path_, ZSTD_getErrorName(left));
    put(ready_,
        perf_event_header{.type = kRecordCompressed,
                          .misc = 0,
                          .size = static_cast<uint16_t>(sizeof(perf_event_header) + output.pos)});
    ready_.append(packed, 0, output.pos);
  }
  to_compress_.clear();
}

// The new records overwrite the trailer. Meanwhile the header gives their size as 0, which is how
// perf marks a file that has no trailer yet.
void Writer::flush() {
  compress_waiting_records();
  if (ready_.empty()) return;
  write_header(0);
  try {
    write_at(records_end(), ready_);
    write_trailer(records_end() + ready_.size());
  } catch (const Error&) {
    write_trailer(records_end());
    if (ftruncate(file_.get(), static_cast<off_t>(records_end() + trailer_.size())) == 0)
      write_header(header_.data.size);
    throw;
  }
  header_.data.size += ready_.size();
  write_header(header_.data.size);
  first_records_.append(ready_, 0, kFingerprintBytes - first_records_.size());
  ready_.clear();
}

void Writer::write_at(uint64_t offset, std::string_view bytes) {
  lseek(file_.get(), static_cast<off_t>(offset), SEEK_SET);
  write_fully(file_, as_bytes(bytes), "cannot write " + path_);
}

void Writer::write_header(uint64_t records_size) {
  FileHeader header = header_;
  header.data.size = records_size;
  write_at(0, as_text(std::as_bytes(std::span(&header, 1))));
}

// The trailer is a table of where each feature's section lies, and then the sections.
void Writer::write_trailer(uint64_t offset) {
  trailer_.clear();
  uint64_t section_start = offset + features_.size() * sizeof(Section);
  for (const auto& [feature, section] : features_) {
    put(trailer_, Section{.offset = section_start, .size = section.size()});
    section_start += section.size();
  }
  for (const auto& [feature, section] : features_) trailer_ += section;
  write_at(offset, trailer_);
}

bool Writer::has_final_fingerprint() const { return first_records_.size() == kFingerprintBytes; }

uint64_t Writer::fingerprint() const { return fingerprint_of(as_bytes(first_records_)); }

}  // namespace weave::perfdata
