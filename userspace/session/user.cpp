#include "session/user.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include "base/error.h"
#include "base/words.h"

namespace weave::session {

std::optional<User> User::find(const std::string& name) {
  const auto from_sudo = [](const char* variable) {
    const char* value = getenv(variable);
    return geteuid() == 0 && value != nullptr ? to_number<uid_t>(value) : std::nullopt;
  };
  const std::optional<uid_t> uid = name.empty() ? from_sudo("SUDO_UID") : to_number<uid_t>(name);
  if (name.empty() && !uid) return std::nullopt;
  const passwd* entry = uid ? getpwuid(*uid) : getpwnam(name.c_str());
  if (entry == nullptr && !uid) throw Error("there is no user '{}'", name);

  User user = entry != nullptr ? User{entry->pw_uid, entry->pw_gid, entry->pw_name, entry->pw_dir}
                               : User{*uid, *uid, "", ""};
  if (name.empty()) user.gid = from_sudo("SUDO_GID").value_or(user.gid);
  if (user.uid == geteuid()) return std::nullopt;
  if (geteuid() != 0) throw Error("only root can run a command as '{}'", name);
  return user;
}

void User::become() const {
  const int groups = name.empty() ? setgroups(0, nullptr) : initgroups(name.c_str(), gid);
  if (groups != 0 || setgid(gid) != 0 || setuid(uid) != 0)
    throw system_error(fmt::format("cannot become user {}", uid));
  if (name.empty()) return;
  setenv("HOME", home.c_str(), 1);
  setenv("USER", name.c_str(), 1);
  setenv("LOGNAME", name.c_str(), 1);
}

}  // namespace weave::session
