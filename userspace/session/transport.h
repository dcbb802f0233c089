#pragma once

#include <memory>

#include "session/probes.h"
#include "session/tracefs.h"
#include "uapi/weave_schema.h"

namespace weave::session {

// The recorder's end of one of libweave's transports.
class Transport {
 public:
  // `wanted` is a name, or "auto" for the first that works. Throws Error if a named one does not.
  Transport(const std::string& wanted, const Permission& permission);

  const std::string& name() const { return name_; }
  bool is_side() const { return name_ == "side"; }
  // Why those before it were passed over.
  const std::string& reasons() const { return reasons_; }

  // The stream's tracepoint, as perf's -e takes it.
  std::string event(weave_stream stream) const;

 private:
  // Returns why not, or nothing.
  std::string try_to_open(const std::string& name, const Permission& permission);

  std::string name_, reasons_;
  std::unique_ptr<Probes> probes_;
};

}  // namespace weave::session
