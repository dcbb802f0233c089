#include "cli/find_own_command.h"

#include <filesystem>
#include <string_view>
#include <system_error>

#include "base/own_command.h"
#include "record/child.h"
#include "record/perf_program.h"

namespace weave::cli {

std::string find_own_command() {
  std::error_code error;
  const std::string program = std::filesystem::read_symlink("/proc/self/exe", error);
  if (error) return std::string(kUsualCommand);
  // perf looks for us on PATH, to which it has added its own folder if it has started us.
  const std::string on_path = record::find_on_path("perf-weave");
  if (on_path.find('/') != std::string::npos &&
      std::filesystem::equivalent(on_path, program, error) &&
      !record::system_perf().version.empty()) {
    return std::string(kUsualCommand);
  }
  // A hint is often in quotes already, so backslashes read better than more quotes would.
  constexpr std::string_view kSpecialToShell = " \t!\"#$&'()*;<>?[\\]`{|}";
  std::string escaped;
  for (const char c : program) {
    if (kSpecialToShell.find(c) != std::string_view::npos) escaped += '\\';
    escaped += c;
  }
  return escaped;
}

}  // namespace weave::cli
