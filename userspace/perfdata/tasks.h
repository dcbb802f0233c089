// The records that tell which program, and which files, a process had at a given time.
#pragma once

#include <optional>
#include <string>

#include "perfdata/metadata.h"

namespace weave::perfdata {

struct MappedFile {
  std::string path;
  std::string build_id;  // In hex, if perf ran with --buildid-mmap.
  uint64_t inode = 0;
};

struct TaskChange {
  enum class Kind { kMap, kKernelMap, kName, kExec, kFork };

  Kind kind = Kind::kMap;
  uint64_t time = 0;
  uint32_t pid = 0;
  uint32_t tid = 0;

  uint32_t parent_pid = 0;  // kFork
  uint32_t parent_tid = 0;
  std::string name;    // kName and kExec
  uint64_t start = 0;  // Maps
  uint64_t size = 0;
  uint64_t file_offset = 0;
  MappedFile file;
};

// Nothing for records of other types, malformed ones, and maps of data.
std::optional<TaskChange> parse_task_change(const Record& record, const Metadata& meta);

}  // namespace weave::perfdata
