#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "base/file.h"

namespace weave::session {

// Keeps the binaries and the perf maps of the job's processes that have another root than ours,
// since their paths mean nothing once the container has gone.
class Containers {
 public:
  // Thread-safe.
  void note_activity(uint32_t pid);

  // Opens what those processes have mapped.
  void look();

  // Calls append(chunk) for each file. Larger binaries are left to --symfs.
  void save(const std::function<void(std::string_view)>& append) const;

 private:
  void look_into(uint32_t pid);

  std::mutex mutex_;
  std::set<uint32_t> active_;
  std::map<uint32_t, uint64_t> checked_at_;
  std::map<std::string, Fd> binaries_;  // By device and inode.
  std::map<uint32_t, Fd> perf_maps_;
};

}  // namespace weave::session
