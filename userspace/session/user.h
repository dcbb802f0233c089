#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace weave::session {

// The person for whom root runs the command and writes the files.
struct User {
  // The one named, else whoever called sudo; nothing if that is us. Throws Error.
  static std::optional<User> find(const std::string& name);

  // For good. Throws Error.
  void become() const;

  uid_t uid;
  gid_t gid;
  std::string name, home;  // Empty if the system does not list the user.
};

}  // namespace weave::session
