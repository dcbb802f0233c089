// The framing of FILE.weave, which the recorder writes and perfdata reads.
// Documentation/abi.md has the format.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace weave::side {

inline constexpr std::string_view kMagic = "WEAVESID";
inline constexpr uint32_t kVersion = 1;

enum Chunk : uint32_t {
  kFingerprint = 1,
  kIomem = 2,
  kGpu = 3,
  kHost = 4,
  kFormat = 5,
  kRecordFormat = 6,
  kRecords = 7,
  kAbsent = 8,
  kClocks = 9,
  kRank = 10,
  kKernelSymbols = 11,
  kPerfMap = 12,
  kBinary = 13,
  kWakeups = 14,
};

// One instant.
struct Clocks {
  uint64_t boottime, monotonic, realtime;
};

// A thread of the job was woken from outside it, which perf does not see.
struct Wakeup {
  uint64_t time;
  uint32_t tid;
  uint32_t reserved;
  uint64_t stack[12];  // Of the kernel, innermost first; 0 after its end.
};

// FILE.partial.weave has a lock on this byte while it is written, and on the next once its recorder
// has been told to end.
inline constexpr int kRecordingByte = 0;
inline constexpr int kEndingByte = 1;

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline std::string header() { return std::string(kMagic) + bytes_of(kVersion); }

inline std::string chunk(Chunk type, std::string_view data) {
  return (bytes_of(type) + bytes_of(static_cast<uint32_t>(data.size()))).append(data);
}

inline std::string pair(std::string_view first, std::string_view second) {
  return (std::string(first) + '\0').append(second);
}

inline std::string path_for(std::string recording) {
  while (recording.size() > 1 && recording.ends_with('/')) recording.pop_back();
  return recording + ".weave";
}

inline std::string partial_path(const std::string& recording) { return recording + ".partial"; }

}  // namespace weave::side
