// Saves the binaries and perf maps of those of the job's processes that run in a container.
//
// perf records their paths as the container sees them, and such a path means nothing once the
// container is gone. So we open the files while the processes live, and at the end copy them into
// the side file. The binaries are needed only by a report that has to unwind copied stacks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>

#include "base/file.h"
#include "perfdata/side_writer.h"

namespace weave::record {

class ContainerFiles {
 public:
  explicit ContainerFiles(bool with_binaries);
  ~ContainerFiles();

  // Opens the files that these processes have mapped since they were last inspected. Only a process
  // that has run can have mapped any.
  void open_new_files(const std::set<uint32_t>& active_pids);

  // Hands over a chunk for each file. Those over a size limit are left out, and a report then
  // needs --symfs for them. Throws Error.
  void save(const std::function<void(const perfdata::SideChunks&)>& append) const;

 private:
  // A process in a container, which we reach through its folder in /proc.
  struct Process;

  bool is_due(uint32_t pid, uint64_t now);
  void open_binaries(const Process& process);
  void open_perf_map(const Process& process);

  bool with_binaries_;
  std::map<uint32_t, uint64_t> aged_from_;  // By pid. See is_due().
  std::map<std::string, Fd> binaries_;      // By device and inode. Closed if not to be saved.
  std::map<uint32_t, Fd> perf_maps_;        // By pid.
};

}  // namespace weave::record
