#include "record/file_destination.h"

#include <utility>

#include "base/error.h"
#include "base/text.h"
#include "perfdata/cursor.h"
#include "perfdata/encoding.h"

namespace weave::record {

FileDestination::FileDestination(const FileOptions& options, uint64_t max_size)
    : output_(options.path, options.folder, options.owner),
      limit_(output_.recording(), max_size),
      compression_level_(options.compression_level) {}

void FileDestination::begin(perfdata::FileDescription description,
                            const perfdata::SideChunks& preamble) {
  writer_.emplace(output_.recording(), output_.partial_path(), std::move(description),
                  compression_level_);
  output_.append(preamble);
  check_limits();
}

void FileDestination::add_record(std::string_view bytes) {
  if (!failure().empty() || !limit_.take(bytes.size())) return;
  try {
    if (perfdata::load<uint32_t>(perfdata::as_bytes(bytes).data()) < perfdata::kRecordAttr) {
      writer_->append(bytes);
    } else {
      writer_->append_uncompressed(bytes);
    }
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

void FileDestination::append_to_side_file(const perfdata::SideChunks& chunks) {
  try {
    output_.append(chunks);
  } catch (const Error& error) {
    note_failure(error.what());
  }
}

void FileDestination::add_side_records(const perfdata::SideChunks& chunks) {
  if (failure().empty() && limit_.take(chunks.bytes().size())) append_to_side_file(chunks);
}

void FileDestination::add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) {
  perfdata::SideChunks chunks;
  chunks.add_wakeups(wakeups);
  add_side_records(chunks);
}

void FileDestination::add_facts(const perfdata::SideChunks& chunks) {
  if (limit_.allows_final_size(size() + chunks.bytes().size())) return append_to_side_file(chunks);
  print_message(
      fmt::format("warning: {} bytes of functions' names do not fit within --max-size, so report "
                  "on this machine",
                  chunks.bytes().size()));
}

// The fingerprint is written as early as it can be, in case we are killed.
void FileDestination::flush() {
  try {
    if (failure().empty()) writer_->flush();
  } catch (const Error& error) {
    note_failure(error.what());
  }
  if (writer_->has_final_fingerprint()) write_fingerprint();
}

void FileDestination::write_fingerprint() {
  if (std::exchange(has_fingerprint_, true)) return;
  perfdata::SideChunks chunks;
  chunks.add_fingerprint(writer_->fingerprint());
  append_to_side_file(chunks);
}

std::string FileDestination::finish(bool has_succeeded) {
  flush();
  write_fingerprint();
  try {
    if (has_succeeded && failure().empty()) output_.commit();
  } catch (const Error& error) {
    note_failure(error.what());
  }
  return has_succeeded && failure().empty() ? output_.path() : output_.partial_path();
}

}  // namespace weave::record
