#include "record/job_environment.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <functional>

#include "base/error.h"
#include "base/file.h"

namespace weave::record {
namespace {

// The link stays, because the job may outlive us. The job runs the code that the link leads to, so
// nobody else may be able to change it. It may run as another user, so everybody may follow it.
std::string link_to(const std::string& target) {
  constexpr mode_t kMode = 0755;
  const std::string folder = fmt::format("/tmp/perf-weave-{}", geteuid());
  mkdir(folder.c_str(), kMode);
  const Fd opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  struct stat status {};
  if (!opened || fstat(opened.get(), &status) != 0) throw system_error("cannot open " + folder);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    throw Error("another user can change {}", folder);
  fchmod(opened.get(), kMode);  // The umask may have taken bits away.

  const std::string link = fmt::format("{}/{:016x}", folder, std::hash<std::string>()(target));
  if (symlink(target.c_str(), link.c_str()) != 0 && errno != EEXIST)
    throw system_error("cannot make " + link);
  return link;
}

}  // namespace

void append_to_list(const char* variable, const std::string& entry, const char* ending) {
  const char* current = getenv(variable);
  std::string list = current != nullptr ? current : "";
  if (list.find(entry) != std::string::npos) return;
  if (!list.empty() && !list.ends_with(':')) list += ':';
  setenv(variable, (list + entry + ending).c_str(), 1);
}

std::string path_for_list(const std::string& library, const char* separators) {
  if (library.find_first_of(separators) == std::string::npos) return library;
  const std::filesystem::path path = library;
  return link_to(path.parent_path()) / path.filename();
}

void preload(const std::string& library) {
  if (access(library.c_str(), R_OK) != 0) throw system_error("cannot read " + library);
  append_to_list("LD_PRELOAD", path_for_list(library, ": "));
  // AddressSanitizer refuses to start behind any preloaded library, though ours cannot disturb it.
  append_to_list("ASAN_OPTIONS", "verify_asan_link_order=0");
}

}  // namespace weave::record
