#include "record/tracefs.h"

#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/statfs.h>

#include "base/file.h"
#include "base/strings.h"

namespace weave::record {
namespace {

const char* find_or_mount_tracefs() {
  constexpr const char* kUsualPlace = "/sys/kernel/tracing";
  for (const char* place : {kUsualPlace, "/sys/kernel/debug/tracing"}) {
    struct statfs status {};
    if (statfs(place, &status) == 0 && status.f_type == TRACEFS_MAGIC) return place;
  }
  mount("nodev", kUsualPlace, "tracefs", MS_NOSUID | MS_NODEV | MS_NOEXEC, nullptr);
  return kUsualPlace;
}

}  // namespace

std::string tracefs_path(const std::string& file) {
  static const char* const mount_point = find_or_mount_tracefs();
  return fmt::format("{}/{}", mount_point, file);
}

std::string tracepoint_format(const std::string& name) {
  std::string_view event = name;
  const std::string_view system = take_until(event, ':');
  return read_value(tracefs_path(fmt::format("events/{}/{}/format", system, event)));
}

}  // namespace weave::record
