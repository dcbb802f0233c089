// Saves the binaries and perf maps of those of the job's processes that run in a container.
//
// perf records their paths as the container sees them, and such a path means nothing once the
// container is gone. So we open the files while the processes live, and at the end copy them into
// the side file.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <span>
#include <string>

#include "base/file.h"
#include "uapi/weave_schema.h"

namespace weave::record {

class OutputFiles;

class ContainerFiles {
 public:
  ContainerFiles();
  ~ContainerFiles();

  // Notes the processes whose counters have changed, since only a process that runs can map a new
  // file. This method alone may be called from any thread.
  void note_active_processes(std::span<const weave_source_record> records);

  // Opens the files that the active processes have mapped since they were last inspected.
  void open_new_files();

  // Appends the files to the side file. Those over a size limit are left out, and a report then
  // needs --symfs for them. Throws Error.
  void save(OutputFiles& output) const;

 private:
  // A process in a container, which we reach through its folder in /proc.
  struct Process;

  bool is_due(uint32_t pid, uint64_t now);
  void open_binaries(const Process& process);
  void open_perf_map(const Process& process);

  std::mutex mutex_;
  std::set<uint32_t> active_pids_;          // Guarded by `mutex_`.
  std::map<uint32_t, uint64_t> aged_from_;  // By pid. See is_due().
  std::map<std::string, Fd> binaries_;      // By device and inode. Closed if not to be saved.
  std::map<uint32_t, Fd> perf_maps_;        // By pid.
};

}  // namespace weave::record
