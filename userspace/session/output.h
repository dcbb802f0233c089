#pragma once

#include "base/file.h"
#include "base/side_format.h"
#include "config/settings.h"
#include "session/user.h"

namespace weave::session {

// FILE.partial and its side file, which become FILE and FILE.weave only if all goes well.
class Output {
 public:
  // Throws Error if they cannot be made, or another run is writing them.
  Output(const config::Settings& settings, const std::optional<User>& owner);

  const std::string& path() const { return path_; }
  const std::string& partial() const { return partial_; }
  uint64_t size() const;

  // Throws Error, having left the side file whole.
  void append(std::string_view chunks);

  // Where perf cannot run: a recording with no samples, for the side file to belong to.
  void write_empty_recording();

  // Makes a report that is started from now on wait for us.
  void announce_end();

  // An earlier FILE becomes FILE.old, as with perf.
  void commit();

 private:
  std::string path_, partial_;
  Fd side_, recording_;
  off_t side_size_ = 0;
};

}  // namespace weave::session
