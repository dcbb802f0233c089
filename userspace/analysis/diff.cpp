#include "analysis/diff.h"

#include <cstdlib>
#include <map>
#include <utility>

#include "analysis/sort_rows.h"

namespace weave::analysis {
namespace {

// Matches up the entries of the two reports by their name and function.
class ChangeList {
 public:
  Change& entry(const std::string& name, const std::string& function = "") {
    Change& change = changes_[{name, function}];
    change.name = name;
    change.function = function;
    return change;
  }

  std::vector<Change> largest_first() {
    std::vector<Change> list;
    list.reserve(changes_.size());
    for (auto& [key, change] : changes_) list.push_back(std::move(change));
    sort_rows(list, [](const Change& a, const Change& b) {
      return std::abs(a.delta()) > std::abs(b.delta());
    });
    return list;
  }

 private:
  std::map<std::pair<std::string, std::string>, Change> changes_;
};

}  // namespace

Diff::Diff(const Report& before, const Report& after)
    : old_file(before.file), new_file(after.file) {
  Change span = {.name = "span"}, busy = {.name = "busy"}, idle = {.name = "idle"};
  ChangeList by_kernel, by_cause, by_place;

  // `ns` and `count` are the members of Change that get this report's figures.
  const auto add_report = [&](const Report& report, uint64_t Change::*ns, uint64_t Change::*count) {
    for (const Kernel& kernel : report.gpu.kernels) {
      Change& change = by_kernel.entry(kernel.name);
      change.*ns += kernel.duration.total();
      change.*count += kernel.duration.count();
    }
    for (const DeviceSummary& device : report.gpu.devices) {
      span.*ns += device.span;
      busy.*ns += device.busy;
      idle.*ns += device.span - device.busy;
      for (const IdleCause& cause : device.idle) {
        by_cause.entry(key_of(cause.cause)).*ns += cause.ns;
        for (const Where& where : cause.where)
          by_place.entry(key_of(cause.cause), where.function).*ns += where.ns;
      }
    }
    for (const std::string& warning : report.warnings)
      warnings.push_back(report.file + ": " + warning);
    if (report.simulated) warnings.push_back(report.file + " has simulated counters");
  };
  add_report(before, &Change::old_ns, &Change::old_count);
  add_report(after, &Change::new_ns, &Change::new_count);

  totals = {span, busy, idle};
  kernels = by_kernel.largest_first();
  causes = by_cause.largest_first();
  places = by_place.largest_first();
}

}  // namespace weave::analysis
