#pragma once

#include "base/file.h"

namespace weave::session {

// One run's uprobe events on libweave, in a group of their own. The run holds a lock on the group's
// folder in tracefs, which tells it from a killed run's in any pid namespace.
class Probes {
 public:
  // Throws Error.
  Probes();
  ~Probes();
  Probes(const Probes&) = delete;
  Probes& operator=(const Probes&) = delete;

  static void remove_abandoned();
  // Why there can be none here; empty if there can.
  static std::string obstacle();

  const std::string& group() const { return group_; }

 private:
  std::string group_;
  Fd lock_;
};

}  // namespace weave::session
