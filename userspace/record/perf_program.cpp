#include "record/perf_program.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/strings.h"
#include "counters/sources/plugins.h"
#include "record/child.h"

namespace weave::record {
namespace {

// The first line is "perf version X". Each further one is like "libelf: [ on  ]  # HAVE_LIBELF".
// Before perf 6.2, libtraceevent was built in, and has no line.
void read_build_options(std::string_view text, PerfProgram& perf) {
  constexpr std::string_view kVersion = "perf version ";
  perf.has_tracepoints = true;
  for (const std::string& line : split(text, "\n")) {
    if (line.starts_with(kVersion)) perf.version = trim(line.substr(kVersion.size()));
    if (trim(line).starts_with("libtraceevent:") && line.find("OFF") != std::string::npos)
      perf.has_tracepoints = false;
  }
}

PerfProgram examine(const std::string& command) {
  PerfProgram perf = {.command = command};
  const std::string path = find_on_path(command);
  if (path.find('/') == std::string::npos || access(path.c_str(), X_OK) != 0) {
    perf.problem = "perf is not on PATH";
    return perf;
  }
  // perf takes 10 to 20 ms to start, so it is asked both questions at once.
  ChildOutput options({path, "record", "--list-opts"});
  ChildOutput build_options({path, "version", "--build-options"});
  for (const std::string& word : split(options.read_all(), " \n")) {
    if (word.starts_with("--")) perf.options.push_back(word.substr(2));
  }
  read_build_options(build_options.read_all(), perf);

  // On Ubuntu and Debian 11, perf is a script that fails if no perf for this kernel is installed.
  if (perf.options.empty()) {
    perf.problem = fmt::format("{} does not run on this system", path);
  } else if (!perf.has_option("control")) {
    perf.problem = fmt::format("{} is version {}, and 5.10 is needed", path, perf.version);
  }
  return perf;
}

PerfProgram choose() {
  if (why_system_perf_is_unfit().empty()) return system_perf();
  const PerfProgram bundled = examine(sources::plugin_path("perf"));
  const bool is_better = bundled.works() && (bundled.has_tracepoints || !system_perf().works());
  return is_better ? bundled : system_perf();
}

}  // namespace

bool PerfProgram::has_option(std::string_view name) const {
  return std::ranges::find(options, name) != options.end();
}

const PerfProgram& system_perf() {
  static const PerfProgram perf = examine("perf");
  return perf;
}

std::string why_system_perf_is_unfit() {
  const PerfProgram& perf = system_perf();
  if (!perf.works() || perf.has_tracepoints) return perf.problem;
  return fmt::format("{} was built without libtraceevent, so it records no tracepoints",
                     find_on_path(perf.command));
}

const PerfProgram& chosen_perf() {
  static const PerfProgram perf = choose();
  return perf;
}

}  // namespace weave::record
