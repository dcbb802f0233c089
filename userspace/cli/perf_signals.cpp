#include "cli/perf_signals.h"

#include <fmt/core.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "base/file.h"

namespace weave::cli {

void exit_when_perf_does() {
  using namespace std::string_view_literals;
  // Each argument in this file ends in a NUL. We look for "weave" as an argument, after "perf".
  const std::string parent = read_file(fmt::format("/proc/{}/cmdline", getppid())).value_or("");
  const size_t weave = parent.find("\0weave\0"sv);
  if (weave != std::string::npos && parent.find("perf") < weave) prctl(PR_SET_PDEATHSIG, SIGTERM);
}

void ignore_first_interrupt_if_piped(std::string_view input) {
  if (input != "-" || isatty(STDIN_FILENO) != 0) return;
  struct sigaction action {};
  action.sa_handler = [](int /*signal*/) {};
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  sigaction(SIGINT, &action, nullptr);
}

}  // namespace weave::cli
