// The user on whose behalf root records. The command runs as that user, who also owns the files.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>

namespace weave::record {

struct User {
  // Finds the user with that name or number or, if `name` is empty, the one who called sudo.
  // Returns nothing if we are that user already, or if there was no sudo. Throws Error.
  static std::optional<User> find(const std::string& name);

  // Changes this process's ids, groups and environment to the user's, with no way back. Throws
  // Error.
  void become() const;

  // Calls `work` with the user's rights to files, and passes on what it throws. The rest of this
  // process keeps its own rights meanwhile.
  void with_file_access(const std::function<void()>& work) const;

  uid_t uid;
  gid_t gid;
  // These two are empty if the password database has no entry for the uid.
  std::string name = {};
  std::string home = {};
};

}  // namespace weave::record
