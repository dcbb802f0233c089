// The recorder's end of the uprobes transport, which gives libweave's streams tracepoints on a
// kernel that has neither our module nor user_events.
#pragma once

#include <string>

#include "base/file.h"

namespace weave::record {

// One uprobe event on libweave for each stream, in a tracefs group that belongs to this run.
//
// Such events outlive a run that is killed. So each run holds a lock on its group's folder, and a
// later run removes the groups that are not locked. Unlike a pid, a lock works across namespaces.
class UprobeGroup {
 public:
  // Throws Error.
  UprobeGroup();
  ~UprobeGroup();
  UprobeGroup(const UprobeGroup&) = delete;
  UprobeGroup& operator=(const UprobeGroup&) = delete;

  static void remove_abandoned();
  // Returns why we cannot use uprobes on this machine, or "" if we can.
  static std::string why_unavailable();

  const std::string& name() const { return name_; }

 private:
  std::string name_;
  Fd lock_;
};

}  // namespace weave::record
