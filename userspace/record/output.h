// The two files that a recorder writes. They are called FILE.partial and FILE.partial.weave until
// the recording is complete, so that a run that fails never replaces an earlier FILE.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/file.h"
#include "perfdata/side_writer.h"
#include "record/user.h"

namespace weave::config {
struct Settings;
}

namespace weave::record {

class OutputFiles {
 public:
  // Throws Error if the files cannot be created, or if another run is writing them.
  OutputFiles(const config::Settings& settings, const std::optional<User>& owner);

  const std::string& path() const { return path_; }
  const std::string& partial_path() const { return partial_path_; }
  uint64_t total_size() const;

  // Appends to the side file. If it throws Error, the file is left as it was.
  void append(const perfdata::SideChunks& chunks) { side_file_.append(chunks); }

  // Writes a recording without samples. A side file must belong to a recording, even where perf
  // cannot run.
  void write_empty_recording();

  // Makes a report that starts from now on wait until we have finished.
  void announce_end();

  // Gives the files their final names. An earlier FILE becomes FILE.old, as it does with perf.
  void commit();

 private:
  std::string path_;
  std::string partial_path_;
  perfdata::SideWriter side_file_;
  Fd recording_;
};

}  // namespace weave::record
