#include "analysis/diff.h"

namespace weave::analysis {
namespace {

using Changes = std::map<std::pair<std::string, std::string>, Change>;

std::vector<Change> ranked(const Changes& changes) {
  std::vector<Change> all;
  for (const auto& [key, change] : changes) {
    all.push_back(change);
    std::tie(all.back().name, all.back().function) = key;
  }
  std::ranges::stable_sort(all, std::greater(),
                           [](const Change& change) { return std::abs(change.delta()); });
  return all;
}

}  // namespace

Diff::Diff(const Report& before, const Report& after)
    : old_file(before.file), new_file(after.file), totals{{"span"}, {"busy"}, {"idle"}} {
  Changes by_kernel, by_cause, by_place;
  for (const Report* report : {&before, &after}) {
    const auto ns = report == &before ? &Change::old_ns : &Change::new_ns;
    const auto count = report == &before ? &Change::old_count : &Change::new_count;
    for (const Kernel& kernel : report->gpu.kernels) {
      by_kernel[{kernel.name, ""}].*ns += kernel.duration.total();
      by_kernel[{kernel.name, ""}].*count += kernel.duration.count();
    }
    for (const Device& device : report->gpu.devices) {
      totals[0].*ns += device.span;
      totals[1].*ns += device.busy;
      totals[2].*ns += device.span - device.busy;
      for (const IdleCause& cause : device.idle) {
        by_cause[{key_of(cause.cause), ""}].*ns += cause.ns;
        for (const Where& where : cause.where)
          by_place[{key_of(cause.cause), where.function}].*ns += where.ns;
      }
    }
    for (const std::string& warning : report->warnings)
      warnings.push_back(report->file + ": " + warning);
    if (report->simulated) warnings.push_back(report->file + " has simulated counters");
  }
  kernels = ranked(by_kernel);
  causes = ranked(by_cause);
  places = ranked(by_place);
}

}  // namespace weave::analysis
