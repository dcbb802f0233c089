// Writes folded stacks, which flamegraph.pl and speedscope read. Each line has the frames of one
// stack, joined by semicolons, and then its weight in ns.
#include <fmt/core.h>

#include "base/strings.h"
#include "base/text.h"
#include "export/files.h"

namespace weave::exporters {
namespace {

// The format cannot escape its separator, so a semicolon in a name becomes a colon.
std::string folded_name(const std::string& frame) {
  std::string name = printable(frame);
  for (char& c : name) {
    if (c == ';') c = ':';
  }
  return name;
}

}  // namespace

void write_folded(const analysis::Flame& flame, NewFile& file) {
  for (const auto& [frames, ns] : flame) {
    if (ns == 0) continue;
    std::vector<std::string> names;
    names.reserve(frames.size());
    for (const std::string& frame : frames) names.push_back(folded_name(frame));
    file.write(fmt::format("{} {}\n", join(names, ";"), ns));
  }
}

}  // namespace weave::exporters
