// The two files that a recorder writes. They are called FILE.partial and FILE.partial.weave until
// the recording is complete, so that a run that fails never replaces an earlier FILE.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/file.h"
#include "perfdata/side_writer.h"
#include "record/user.h"

namespace weave::record {

class OutputFiles {
 public:
  // `folder` is made first, unless it is empty. Throws Error if the files cannot be created, or if
  // another run is writing them.
  OutputFiles(std::string path, const std::string& folder, const std::optional<User>& owner);

  const std::string& path() const { return path_; }
  const std::string& partial_path() const { return partial_path_; }
  const Fd& recording() const { return recording_; }
  uint64_t side_file_size() const { return static_cast<uint64_t>(side_file_->size()); }
  uid_t owner() const { return user_ ? user_->uid : geteuid(); }

  // Appends to the side file. If it throws Error, the file is left as it was.
  void append(const perfdata::SideChunks& chunks) { side_file_->append(chunks); }

  // Makes a report that starts from now on wait until we have finished.
  void announce_end();

  // Gives the files their final names. An earlier FILE becomes FILE.old, as it does with perf.
  void commit();
  // Removes both files, for a run that has failed before it recorded anything.
  void discard();

 private:
  void create(const std::string& folder);
  void with_creators_access(const std::function<void()>& work) const;

  std::optional<User> user_;
  bool is_created_by_user_ = false;
  std::string path_;
  std::string partial_path_;
  std::optional<perfdata::SideWriter> side_file_;
  Fd recording_;
};

}  // namespace weave::record
