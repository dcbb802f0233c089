// Chooses which of libweave's transports carries the job's records, and opens the recorder's end of
// it. The transports themselves are in emit/.
#pragma once

#include <memory>
#include <string>

#include "record/permission.h"
#include "uapi/weave_schema.h"

namespace weave::record {

class UprobeGroup;

// If we run inside the command of another `perf weave record`, libweave would borrow that
// recorder's transport. This removes it from our environment, so call it before choosing one.
void leave_outer_session();

class ChosenTransport {
 public:
  // `wanted` is a transport's name, or "auto" for the first that works, with tracepoints first.
  // Throws Error if a transport that was asked for by name does not work.
  ChosenTransport(const std::string& wanted, const Permission& permission);
  ~ChosenTransport();

  const std::string& name() const { return name_; }
  // These two do not go through tracepoints and perf. They differ only in the file that they fill.
  bool uses_rings() const { return name_ == "shm" || is_side(); }
  bool is_side() const { return name_ == "side"; }
  // Why "auto" passed over the better transports. Empty if it did not.
  const std::string& fallback_reasons() const { return fallback_reasons_; }

  // Returns the stream's tracepoint, as perf's -e takes it.
  std::string tracepoint_of(weave_stream stream) const;

 private:
  // Returns why the transport does not work, or "" if it is open.
  std::string try_to_open(const std::string& name, const Permission& permission);

  std::string name_;
  std::string fallback_reasons_;
  std::unique_ptr<UprobeGroup> uprobes_;
};

}  // namespace weave::record
