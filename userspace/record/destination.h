// Where a recording goes: straight to its two files, or into a flight recorder.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "perfdata/side_writer.h"
#include "perfdata/writer.h"
#include "uapi/weave_schema.h"

namespace weave::record {

// Only begin() throws Error. After any other failure, failure() says why, and further records are
// dropped. So are those that would pass a limit.
class Destination {
 public:
  virtual ~Destination() = default;

  // `preamble` is the start of the side file.
  virtual void begin(perfdata::FileDescription description,
                     const perfdata::SideChunks& preamble) = 0;

  // Takes one whole record.
  virtual void add_record(std::string_view bytes) = 0;
  // Takes the job's records, with `--transport side`.
  virtual void add_side_records(const perfdata::SideChunks& chunks) = 0;
  virtual void add_wakeups(std::span<const perfdata::OutsideWakeup> wakeups) = 0;
  // Takes chunks that are true of the whole recording. They are tried even after a failure.
  virtual void add_facts(const perfdata::SideChunks& chunks) = 0;
  // Returns false if a stack or a frame that was defined must be defined again.
  virtual bool has_definition(weave_stream stream, uint32_t pid, uint32_t id) const = 0;

  // Call this often.
  virtual void check_limits() = 0;
  // Returns the limit that has ended the recording, or "" if it may go on.
  virtual std::string limit_reached() const = 0;
  virtual void flush() = 0;

  // Makes a report that starts from now on wait until we have finished.
  virtual void announce_end() = 0;
  // Returns the path of the recording, or "" if there is none. The files keep their partial names
  // unless all has succeeded.
  virtual std::string finish(bool has_succeeded) = 0;
  // For a run that has failed before it recorded anything.
  virtual void discard() = 0;

  const std::string& failure() const { return failure_; }

 protected:
  // The first failure is kept, since later ones usually follow from it.
  void note_failure(const std::string& failure) {
    if (failure_.empty()) failure_ = failure;
  }

 private:
  std::string failure_;
};

}  // namespace weave::record
