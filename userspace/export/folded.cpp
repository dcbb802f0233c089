#include "base/text.h"
#include "export/files.h"

namespace weave::output {

void write_folded(const analysis::Flame& flame, NewFile& to) {
  for (const auto& [frames, ns] : flame) {
    Words names = frames;
    for (std::string& name : names) std::ranges::replace(name = printable(name), ';', ':');
    if (ns > 0) to.write(fmt::format("{} {}\n", join(names, ";"), ns));
  }
}

}  // namespace weave::output
