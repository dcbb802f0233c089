#include "cli/dump_notice.h"

#include <exception>
#include <string>
#include <vector>

#include "analysis/report.h"
#include "base/text.h"
#include "report/findings.h"
#include "report/numbers.h"

namespace weave::cli {
namespace {

std::string reason_for(const perfdata::DumpWindow& window) {
  const std::string time = report::format_duration(window.trigger_ns);
  switch (window.cause) {
    case perfdata::DumpCause::kIdleGpu:
      return "as a GPU had got no work for " + time;
    case perfdata::DumpCause::kUnfinishedWork:
      return "as work had not finished after " + time;
    case perfdata::DumpCause::kSlowStep:
      return "as a step took " + time;
    case perfdata::DumpCause::kRequest:
      return "on request";
    default:
      return "at the end";
  }
}

std::string first_finding(const std::string& path) {
  try {
    const std::vector<std::string> findings =
        report::findings(analysis::make_report({.inputs = {.files = {path}}}));
    return findings.empty() ? "It has no finding." : findings.front();
  } catch (const std::exception& error) {
    return fmt::format("It cannot be read: {}", error.what());
  }
}

}  // namespace

void print_dump_notice(const record::Dump& dump) {
  const perfdata::DumpWindow& window = dump.window;
  print_message(fmt::format("wrote the last {}{} to {}, {}. {}",
                            report::format_duration(window.end - window.start),
                            window.limit_kib != 0 ? ", which is all that --max-size held," : "",
                            dump.path, reason_for(window), first_finding(dump.path)));
}

}  // namespace weave::cli
