// Reads a running process's names and maps from /proc, and writes them as the kernel's records.
// perf reports them only as they change, and not at all while the recording is paused.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "perfdata/tasks.h"

namespace weave::record {

class RecordingFile;

class ProcessSnapshots {
 public:
  // Stock perf needs the maps of data too, if it is to unwind copied stacks.
  ProcessSnapshots(RecordingFile& file, bool with_data_maps)
      : file_(file), with_data_maps_(with_data_maps) {}

  void write_name(uint32_t pid, uint32_t tid, const std::string& name, uint64_t perf_time);
  void write_names(uint32_t pid, uint64_t perf_time);
  // Returns the maps of code.
  std::vector<perfdata::TaskChange> write_maps(uint32_t pid, uint64_t perf_time);

  // Takes the kernel's record of a map that has no build id, which older kernels never give.
  // Returns it with the file's id, and puts that in `map` too. Nothing changes if the file is gone.
  std::string add_build_id(std::string_view record, perfdata::TaskChange& map);

 private:
  const std::string& build_id_of(uint32_t pid, const perfdata::MappedFile& file);
  void write_map(const perfdata::TaskChange& map, std::string_view permissions);

  RecordingFile& file_;
  bool with_data_maps_;
  std::map<std::string, std::string> build_ids_;  // By inode and path.
};

}  // namespace weave::record
