#include "perfdata/side_paths.h"

#include <fcntl.h>

#include <chrono>
#include <filesystem>
#include <thread>

namespace weave::perfdata {
namespace {

struct flock byte_range(RecorderLock lock, short type) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = static_cast<off_t>(lock);
  range.l_len = 1;
  return range;
}

bool is_held(const Fd& side_file, RecorderLock lock) {
  struct flock range = byte_range(lock, F_RDLCK);
  return side_file && fcntl(side_file.get(), F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

// Ctrl-C ends the `perf` in `perf weave record` at once, so the user gets the prompt back, and may
// start a report, while the recorder is still finishing its files.
void wait_for_ending_recorder(const Fd& side_file) {
  constexpr std::chrono::milliseconds kPollInterval{20};
  constexpr std::chrono::seconds kLongestWait{60};
  for (std::chrono::milliseconds waited{0};
       is_held(side_file, RecorderLock::kEnding) && waited < kLongestWait;
       waited += kPollInterval) {
    std::this_thread::sleep_for(kPollInterval);
  }
}

}  // namespace

std::string side_file_path(std::string recording) {
  // `perf record --threads` writes a folder, which the user may name with a slash at the end.
  while (recording.size() > 1 && recording.ends_with('/')) recording.pop_back();
  return recording + ".weave";
}

std::string partial_path(const std::string& recording) { return recording + ".partial"; }

bool take_lock(const Fd& side_file, RecorderLock lock) {
  const struct flock range = byte_range(lock, F_WRLCK);
  // Other errors count as success, so that a file system without locks can still be recorded to.
  return fcntl(side_file.get(), F_OFD_SETLK, &range) == 0 || (errno != EAGAIN && errno != EACCES);
}

std::string locate_recording(const std::string& path, Warnings& warnings) {
  std::string partial = partial_path(path);
  const Fd side_file = open_regular_file(side_file_path(partial));
  wait_for_ending_recorder(side_file);

  std::error_code error;
  const auto partial_size = std::filesystem::file_size(partial, error);
  if (error || partial_size == 0) return path;
  const char* state =
      is_held(side_file, RecorderLock::kRecording) ? "is still recording" : "did not finish";
  if (!std::filesystem::exists(path, error)) {
    warnings.push_back(
        fmt::format("there is no {}, so this is {}, of a run that {}", path, partial, state));
    return partial;
  }
  if (std::filesystem::last_write_time(partial, error) >
      std::filesystem::last_write_time(path, error))
    warnings.push_back(fmt::format("a later run {}: to read that one, use -i {}", state, partial));
  return path;
}

}  // namespace weave::perfdata
