#include "record/user.h"

#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>
#include <future>
#include <vector>

#include "base/error.h"
#include "base/strings.h"

namespace weave::record {
namespace {

// Only root heeds sudo's variables. Another user may have inherited them from an earlier sudo.
std::optional<uid_t> id_from_sudo(const char* variable) {
  const char* value = getenv(variable);
  return geteuid() == 0 && value != nullptr ? to_number<uid_t>(value) : std::nullopt;
}

}  // namespace

std::optional<User> User::find(const std::string& name) {
  const std::optional<uid_t> uid = name.empty() ? id_from_sudo("SUDO_UID") : to_number<uid_t>(name);
  if (name.empty() && !uid) return std::nullopt;
  const passwd* entry = uid ? getpwuid(*uid) : getpwnam(name.c_str());
  if (entry == nullptr && !uid) throw Error("there is no user '{}'", name);

  User user = entry != nullptr ? User{.uid = entry->pw_uid,
                                      .gid = entry->pw_gid,
                                      .name = entry->pw_name,
                                      .home = entry->pw_dir}
                               : User{.uid = *uid, .gid = *uid};
  if (name.empty()) user.gid = id_from_sudo("SUDO_GID").value_or(user.gid);
  if (user.uid == geteuid()) return std::nullopt;
  if (geteuid() != 0) throw Error("only root can run a command as '{}'", name);
  return user;
}

// To the kernel, ids and groups belong to a thread. glibc's setgroups() would change all threads.
void User::with_file_access(const std::function<void()>& work) const {
  std::vector<gid_t> groups(NGROUPS_MAX);
  int count = NGROUPS_MAX;
  if (name.empty() || getgrouplist(name.c_str(), gid, groups.data(), &count) < 0) count = 0;
  std::async(std::launch::async, [&] {
    if (syscall(SYS_setgroups, count, groups.data()) != 0)
      throw system_error(fmt::format("cannot act as user {}", uid));
    setfsgid(gid);
    setfsuid(uid);
    work();
  }).get();
}

void User::become() const {
  const int groups_result = name.empty() ? setgroups(0, nullptr) : initgroups(name.c_str(), gid);
  if (groups_result != 0 || setgid(gid) != 0 || setuid(uid) != 0)
    throw system_error(fmt::format("cannot become user {}", uid));
  if (name.empty()) return;
  setenv("HOME", home.c_str(), 1);
  setenv("USER", name.c_str(), 1);
  setenv("LOGNAME", name.c_str(), 1);
}

}  // namespace weave::record
