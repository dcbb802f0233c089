#include "cli/print.h"

#include <cstdio>

#include "base/text.h"
#include "cli/verbs.h"

namespace weave::cli {

void print(const std::string& result, const Warnings& warnings) {
  if (fwrite(result.data(), 1, result.size(), stdout) != result.size() || fflush(stdout) != 0) {
    throw system_error("cannot write to standard output");
  }
  for (const std::string& warning : warnings) print_message("warning: " + warning);
}

int wrong_usage(std::string_view problem) {
  print_message(fmt::format("{}. See --help.", problem));
  return kWrongUsage;
}

}  // namespace weave::cli
