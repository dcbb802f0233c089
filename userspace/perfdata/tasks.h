// Parses the records that say which program, and which files, a process had at a given time.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "perfdata/metadata.h"

namespace weave::perfdata {

struct MappedFile {
  std::string path;
  std::string build_id;  // It is in hex, and empty unless perf ran with --buildid-mmap.
  uint64_t inode = 0;

  // Tells this file from any other of the recording.
  std::string key() const { return (build_id.empty() ? std::to_string(inode) : build_id) + path; }
};

struct TaskChange {
  enum class Kind { kMap, kKernelMap, kName, kExec, kFork };

  Kind kind = Kind::kMap;
  uint64_t time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;

  // kFork has these.
  uint32_t parent_pid = 0;
  uint32_t parent_tid = 0;

  // kName and kExec have the thread's new name.
  std::string name;

  // kMap and kKernelMap have these.
  uint64_t start = 0;
  uint64_t size = 0;
  uint64_t file_offset = 0;
  MappedFile file;
};

// Returns nothing for a record of another type, a malformed one, or a map that is not of code.
std::optional<TaskChange> parse_task_change(const Record& record, const Metadata& meta);

}  // namespace weave::perfdata
