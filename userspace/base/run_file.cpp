#include "base/run_file.h"

#include <queue>

#include "base/error.h"

namespace weave {
namespace {

constexpr const char* kScratchName = "the scratch file in $TMPDIR";
constexpr size_t kBytesPerWrite = size_t{256} << 10;

// The start of the run, up to the first item that is greater than the one at `limit`.
Bytes part_up_to(const ItemType& type, Bytes run, const std::byte* limit) {
  return run.first(type.size * type.count_up_to(run.data(), run.size() / type.size, limit));
}

// Takes from the run with the least first item for as long as no other run has a lesser one.
void write_merged(const ItemType& type, const std::vector<Bytes>& sorted_runs, const Fd& file) {
  const auto starts_later = [&](Bytes a, Bytes b) { return type.less(b.data(), a.data()); };
  std::priority_queue runs(starts_later, sorted_runs);
  std::vector<std::byte> unwritten;
  while (!runs.empty()) {
    const Bytes run = runs.top();
    runs.pop();
    const Bytes taken = runs.empty() ? run : part_up_to(type, run, runs.top().data());
    if (taken.size() < run.size()) runs.push(run.subspan(taken.size()));

    if (unwritten.size() + taken.size() > kBytesPerWrite) {
      write_fully(file, unwritten, kScratchName);
      unwritten.clear();
    }
    if (taken.size() > kBytesPerWrite) {
      write_fully(file, taken, kScratchName);
    } else {
      unwritten.insert(unwritten.end(), taken.begin(), taken.end());
    }
  }
  write_fully(file, unwritten, kScratchName);
}

}  // namespace

RunFile::RunFile(const ItemType& type, size_t max_rewritten_bytes)
    : type_(type), max_rewritten_bytes_(max_rewritten_bytes) {}

void RunFile::add(Bytes sorted_batch) {
  if (sorted_batch.empty()) return;
  const Mapping written(file_, kScratchName);
  const Bytes last_run = written.bytes().subspan(run_starts_.back());
  const Bytes overlap = last_run.subspan(part_up_to(type_, last_run, sorted_batch.data()).size());
  if (overlap.empty()) return write_fully(file_, sorted_batch, kScratchName);

  // Once there are two runs, everything will be merged at the end anyway.
  if (run_starts_.size() > 1 || overlap.size() > max_rewritten_bytes_) {
    run_starts_.push_back(written.bytes().size());
    return write_fully(file_, sorted_batch, kScratchName);
  }
  const std::vector<std::byte> copy(overlap.begin(), overlap.end());
  if (lseek(file_.get(), -static_cast<off_t>(copy.size()), SEEK_END) < 0)
    throw system_error(kScratchName);
  write_merged(type_, {copy, sorted_batch}, file_);
}

Mapping RunFile::finish() {
  Mapping written(file_, kScratchName);
  if (run_starts_.size() == 1) return written;

  run_starts_.push_back(written.bytes().size());
  std::vector<Bytes> runs;
  for (size_t i = 1; i < run_starts_.size(); ++i)
    runs.push_back(written.bytes().first(run_starts_[i]).subspan(run_starts_[i - 1]));
  const Fd merged = open_scratch_file();
  write_merged(type_, runs, merged);
  return {merged, kScratchName};
}

}  // namespace weave
