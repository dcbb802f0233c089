// The sections of the text report that sum GPU time by what launched it.
#include <algorithm>
#include <map>

#include "analysis/sort_rows.h"
#include "base/step_names.h"
#include "report/numbers.h"
#include "report/places.h"
#include "report/text_page.h"

namespace weave::report {
namespace {

using analysis::Spans;

// "step 1", "step 2" and so on become one row. But names that repeat, as those of layers do, stand
// for different things. Each GPU's process may have used a name once.
std::vector<Spans> group_numbered(const std::vector<Spans>& ranges, size_t device_count) {
  std::map<std::string, std::vector<const Spans*>> by_name;
  for (const Spans& range : ranges) {
    const bool repeats = range.duration.count() > std::max<size_t>(device_count, 1);
    by_name[repeats ? range.name : without_number(range.name)].push_back(&range);
  }
  std::vector<Spans> rows;
  for (const auto& [name, members] : by_name) {
    Spans& row = rows.emplace_back();
    row.name = members.size() == 1 ? members[0]->name : name + " (numbered)";
    for (const Spans* member : members) {
      row.duration.merge(member->duration);
      if (member->gpu_ns) row.gpu_ns = row.gpu_ns.value_or(0) + *member->gpu_ns;
      row.bytes += member->bytes;
    }
  }
  analysis::sort_rows(rows, [](const Spans& a, const Spans& b) {
    return std::max(a.duration.total(), a.gpu_ns.value_or(0)) >
           std::max(b.duration.total(), b.gpu_ns.value_or(0));
  });
  return rows;
}

void add_ranges(TextPage& page, const analysis::Report& report) {
  const bool has_bytes = std::ranges::any_of(report.ranges, &Spans::bytes);
  Columns columns = {{"count"},
                     {"GPU time"},
                     {"host time"},
                     {"mean"},
                     {"p50"},
                     {"p99"},
                     {"name", TextTable::kName}};
  if (has_bytes) columns.insert(columns.end() - 1, {"bytes"});
  page.ranking("Ranges (GPU time: of the work launched inside)", std::move(columns),
               group_numbered(report.ranges, report.gpu.devices.size()), [&](const Spans& range) {
                 const Distribution& time = range.duration;
                 Row row = {format_count(time.count()),
                            range.gpu_ns ? format_duration(*range.gpu_ns) : "-",
                            format_duration(time.total()),
                            format_duration(time.mean()),
                            format_duration(time.percentile(50)),
                            format_duration(time.percentile(99)),
                            range.name};
                 if (has_bytes) row.insert(row.end() - 1, format_bytes(range.bytes));
                 return row;
               });
}

void add_nested(TextPage& page, std::string_view title, std::vector<analysis::Owner> owners) {
  std::erase_if(owners, [](const analysis::Owner& owner) { return owner.gpu_ns == 0; });
  page.ranking(title, {{"count"}, {"GPU time"}, {"own"}, {"host time"}, {"name", TextTable::kName}},
               owners, [](const analysis::Owner& owner) -> Row {
                 return {format_count(owner.count), format_duration(owner.gpu_ns),
                         format_duration(owner.own_gpu_ns), format_duration(owner.host_ns),
                         owner.name};
               });
}

}  // namespace

void add_owners(TextPage& page, const analysis::Report& report) {
  page.ranking("Launching lines (host time: in the launching calls)",
               {{"operations"}, {"GPU time"}, {"host time"}, {"line", TextTable::kProse}},
               report.owners.lines, [&](const analysis::LaunchSite& site) -> Row {
                 return {format_count(site.count), format_duration(site.gpu_ns),
                         format_duration(site.host_ns), place_text(site, page.width() / 3)};
               });
  add_nested(page, "Modules (own: GPU time outside inner modules)", report.owners.modules);
  add_nested(page, "Operators (own: GPU time outside inner operators)", report.owners.operators);
  add_ranges(page, report);
}

}  // namespace weave::report
