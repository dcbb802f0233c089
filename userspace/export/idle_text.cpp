#include "export/findings.h"
#include "export/page.h"
#include "symbols/demangle.h"

namespace weave::output {
namespace {

constexpr size_t kPlacesEach = 3;

void add_device(Page& page, const analysis::Device& device, bool one_host) {
  const uint64_t idle = device.span - device.busy;
  const auto first = [&](const auto& items) {
    return std::span(items).first(page.shows_all() ? items.size()
                                                   : std::min(items.size(), kPlacesEach));
  };
  const auto brief = [&](const std::string& function) {
    return symbols::shorten(function, std::max<size_t>(page.width() / 3, 20));
  };
  std::vector<Row> rows;
  for (const analysis::IdleCause& cause : device.idle) {
    if (!page.shows_all() && 1000 * cause.ns < idle) continue;
    rows.push_back(
        {format_duration(cause.ns), format_share(cause.ns, idle), key_of(cause.cause), ""});
    for (const analysis::Where& where : first(cause.where)) {
      if (!page.shows_all() && 200 * where.ns < idle && &where != cause.where.data()) continue;
      const bool names_call = !where.calls.empty() && where.calls[0].name != where.function;
      const std::string place =
          brief(where.function) + (names_call ? " > " + where.calls[0].name : "");
      if (&where == cause.where.data() && 100 * where.ns >= 99 * cause.ns) {
        rows.back()[3] = place;
      } else {
        rows.push_back({format_duration(where.ns), format_share(where.ns, idle), "", place});
      }
      const std::vector<Blocker> blockers = blockers_of(where);
      for (const Blocker& other : first(blockers)) {
        if (!page.shows_all() && 10 * other.ns < where.ns) continue;
        rows.push_back(
            {"", "", "",
             fmt::format("  blocked on {} {}: {} in {}, {}", other.thread,
                         other.threads > 1 ? fmt::format("({} threads)", other.threads)
                                           : std::to_string(other.tid),
                         key_of(other.cause), brief(other.function), format_duration(other.ns))});
      }
    }
  }
  page.table("Why " + device_name(device, one_host) + " was idle",
             {{"time"}, {"of idle"}, {"cause", Table::kText}, {"where", Table::kProse}}, rows,
             [](const Row& row) { return row; });
  for (const analysis::IdleCause& cause : device.idle) {
    for (const analysis::NamedTime& remedy : cause.remedies) {
      if (100 * remedy.ns >= idle)
        page.prose(fmt::format("{} is unknown: {}.", format_duration(remedy.ns), remedy.name));
    }
  }
}

}  // namespace

void add_idle(Page& page, const analysis::Report& report) {
  for (const analysis::Device& device : report.gpu.devices)
    add_device(page, device, report.one_host);
  page.table("Ranks (time spent waiting for the others)",
             {{"rank"},
              {"on the host"},
              {"in collectives"},
              {"", Table::kText},
              {"host", Table::kText},
              {"file", Table::kName}},
             report.ranks, [](const analysis::Rank& r) -> Row {
               return {std::to_string(r.rank),
                       format_duration(r.host_wait),
                       format_duration(r.collective),
                       r.is_straggler ? "waited for" : "",
                       r.host,
                       r.file};
             });
}

std::string to_text(const analysis::Diff& diff, const TextOptions& options) {
  using analysis::Change;
  Page page(options);
  page.text = printable(fmt::format("From {} to {}", diff.old_file, diff.new_file)) + "\n";
  const auto row = [](const Change& c, const Row& more) {
    const auto size = static_cast<uint64_t>(std::abs(c.delta()));
    const std::string sign = c.delta() < 0 ? "-" : "+";
    Row cells = {format_duration(c.old_ns), format_duration(c.new_ns), sign + format_duration(size),
                 c.old_ns == 0   ? (size == 0 ? "" : "new")
                 : c.new_ns == 0 ? "gone"
                                 : sign + format_share(size, c.old_ns)};
    cells.insert(cells.end(), more.begin(), more.end());
    return cells;
  };
  const auto columns = [](const Columns& more) {
    Columns all = {{"old"}, {"new"}, {"change"}, {""}};
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  const auto named = [&](const Change& c) { return row(c, {c.name}); };
  page.table("Devices", columns({{"", Table::kText}}), diff.totals, named);
  page.table("Idle causes", columns({{"cause", Table::kText}}), diff.causes, named);
  page.ranking("Idle causes by function",
               columns({{"cause", Table::kText}, {"where", Table::kName}}), diff.places,
               [&](const Change& c) {
                 return row(c, {c.name, c.function});
               });
  page.ranking("Kernels", columns({{"old count"}, {"new count"}, {"name", Table::kName}}),
               diff.kernels, [&](const Change& c) {
                 return row(c, {format_count(c.old_count), format_count(c.new_count), c.name});
               });
  return page.text;
}

}  // namespace weave::output
