#include "export/page.h"

namespace weave::output {

std::string format_amount(double value, const std::string& unit) {
  const std::string number = format_quantity(value);
  const bool prefixed = number.find(' ') != std::string::npos &&
                        (unit == "B/s" || unit == "bytes" || unit == "J" || unit.starts_with('/'));
  return number + (prefixed || unit.empty() ? "" : " ") + (unit == "bytes" ? "B" : unit);
}

void add_metrics(Page& page, std::string_view title, const std::vector<sources::Metric>& metrics) {
  page.table(title,
             {{"group", Table::kText},
              {"metric", Table::kText},
              {"of", Table::kText},
              {"mean"},
              {"total"}},
             metrics, [](const sources::Metric& m) -> Row {
               return {m.group, m.name, m.instance, format_amount(m.value, m.unit),
                       m.total ? format_amount(*m.total, m.total_unit) : ""};
             });
}

void add_usage(Page& page, const analysis::Report& report) {
  add_metrics(page, "Uncore and power (host-wide)", report.metrics);
  const auto add = [&](std::string_view title, const auto& items) {
    std::vector<Row> rows;
    for (const auto& item : std::span(items).first(page.shown_of(items.size()))) {
      for (const analysis::Usage& usage : item.usage) {
        rows.push_back(
            {format_amount(usage.total, usage.unit),
             format_amount(usage.per_second, usage.unit == "J" ? "W" : "B/s"), usage.name,
             usage.too_coarse ? "too coarse: read every " + format_duration(usage.interval)
             : usage.partial  ? "has gaps"
                              : "",
             item.name});
      }
    }
    page.table(
        title,
        {{"total"}, {"mean"}, {"of", Table::kText}, {"", Table::kText}, {"name", Table::kName}},
        rows, [](const Row& row) { return row; });
  };
  add("Energy and traffic during kernels (of the whole socket or device)", report.gpu.kernels);
  add("Energy and traffic during ranges (of the whole socket or device)", report.ranges);
}

}  // namespace weave::output
