#include "perfdata/side_writer.h"

#include <unistd.h>

#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/new_file.h"
#include "perfdata/reader.h"
#include "perfdata/side_paths.h"

namespace weave::perfdata {
namespace {

struct ChunkHeader {
  ChunkType type;
  uint32_t size;
};

// The result points into `value`.
template <class T>
std::string_view bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string file_header() { return std::string(kSideFileMagic).append(bytes_of(kSideFileVersion)); }

// Makes the chunk that starts at `start` reach to the end of `bytes`.
void close_chunk(std::string& bytes, size_t start) {
  const auto size = static_cast<uint32_t>(bytes.size() - start - sizeof(ChunkHeader));
  memcpy(&bytes[start + offsetof(ChunkHeader, size)], &size, sizeof size);
}

}  // namespace

void SideChunks::add_chunk(ChunkType type, std::initializer_list<std::string_view> parts) {
  const size_t start = bytes_.size();
  bytes_ += bytes_of(ChunkHeader{.type = type, .size = 0});
  for (const std::string_view& part : parts) {
    if (&part != parts.begin()) bytes_ += '\0';
    bytes_ += part;
  }
  close_chunk(bytes_, start);
}

void SideChunks::add_fingerprint(uint64_t fingerprint) {
  add_chunk(ChunkType::kFingerprint, {bytes_of(fingerprint)});
}

void SideChunks::add_memory_map(const SavedMemoryMap& map) {
  add_chunk(ChunkType::kIomem, {map.iomem});
  for (const std::string& gpu : map.gpus) add_chunk(ChunkType::kGpu, {gpu});
}

void SideChunks::add_host(const RecordedHost& host) {
  add_chunk(ChunkType::kHost, {host.name, host.kernel_release, host.arch});
}

void SideChunks::add_clocks(const ClockSnapshot& clocks) {
  add_chunk(ChunkType::kClocks, {bytes_of(clocks)});
}

void SideChunks::add_dump_window(const DumpWindow& window) {
  add_chunk(ChunkType::kDumpWindow, {bytes_of(window)});
}

void SideChunks::add_job_end(const JobEnd& end) { add_chunk(ChunkType::kJobEnd, {bytes_of(end)}); }

void SideChunks::add_rank(uint32_t rank) { add_chunk(ChunkType::kRank, {bytes_of(rank)}); }

void SideChunks::add_absence(const Absence& absence) {
  add_chunk(ChunkType::kAbsence, {absence.stream, absence.cause});
}

void SideChunks::add_counted_gpu(const CountedGpu& gpu) {
  add_chunk(ChunkType::kCountedGpu, {gpu.pmu, gpu.instance, gpu.uuid, gpu.pci_address});
}

void SideChunks::add_wakeups(std::span<const OutsideWakeup> wakeups) {
  const std::string_view array(reinterpret_cast<const char*>(wakeups.data()), wakeups.size_bytes());
  add_chunk(ChunkType::kWakeups, {array});
}

void SideChunks::add_unfinished_work(std::span<const UnfinishedWork> work) {
  const std::string_view array(reinterpret_cast<const char*>(work.data()), work.size_bytes());
  if (!work.empty()) add_chunk(ChunkType::kUnfinishedWork, {array});
}

void SideChunks::add_tracepoint_format(std::string_view system, std::string_view format) {
  add_chunk(ChunkType::kTracepointFormat, {system, format});
}

void SideChunks::add_record_format(std::string_view system, std::string_view format) {
  add_chunk(ChunkType::kRecordFormat, {system, format});
}

void SideChunks::add_kernel_symbols(std::string_view kallsyms_lines) {
  add_chunk(ChunkType::kKernelSymbols, {kallsyms_lines});
}

void SideChunks::add_perf_map(uint32_t pid, std::string_view text) {
  add_chunk(ChunkType::kPerfMap, {std::to_string(pid), text});
}

void SideChunks::add_functions(std::string_view file_key, std::string_view lines) {
  add_chunk(ChunkType::kFunctions, {file_key, lines});
}

void SideChunks::add_source_lines(std::string_view file_key, std::string_view lines) {
  add_chunk(ChunkType::kSourceLines, {file_key, lines});
}

void SideChunks::add_binary(std::string_view build_id, std::string_view contents) {
  add_chunk(ChunkType::kBinary, {build_id, contents});
}

void SideChunks::begin_records(uint32_t pid) {
  records_start_ = bytes_.size();
  add_chunk(ChunkType::kRecords, {bytes_of(pid)});
}

void SideChunks::add_record(uint16_t format_id, uint32_t tid, std::string_view raw_data) {
  const SideRecordHeader header = {.size = static_cast<uint16_t>(sizeof header + raw_data.size()),
                                   .format_id = format_id,
                                   .tid = tid};
  bytes_ += bytes_of(header);
  bytes_ += raw_data;
}

void SideChunks::end_records() {
  constexpr size_t kSizeWithPidAlone = sizeof(ChunkHeader) + sizeof(uint32_t);
  if (bytes_.size() == records_start_ + kSizeWithPidAlone) {
    bytes_.resize(records_start_);
  } else {
    close_chunk(bytes_, records_start_);
  }
}

SideWriter::SideWriter(Fd file, std::string path)
    : file_(std::move(file)), path_(std::move(path)) {}

void SideWriter::append(const SideChunks& chunks) {
  if (size_ == 0) write_or_roll_back(file_header());
  write_or_roll_back(chunks.bytes());
}

void SideWriter::write_or_roll_back(std::string_view bytes) {
  try {
    write_fully(file_, std::as_bytes(std::span(bytes)), "cannot write " + path_);
  } catch (const Error&) {
    if (ftruncate(file_.get(), size_) == 0) lseek(file_.get(), size_, SEEK_SET);
    throw;
  }
  size_ += static_cast<off_t>(bytes.size());
}

void write_side_file(const std::string& recording, const SavedMemoryMap& map) {
  SideChunks chunks;
  chunks.add_memory_map(map);
  // The fingerprint comes last, so that a file that is cut short matches no recording.
  chunks.add_fingerprint(Reader(recording).fingerprint().value_or(0));
  NewFile file(side_file_path(recording), 0600);
  file.write(file_header().append(chunks.bytes()));
  file.commit();
}

}  // namespace weave::perfdata
