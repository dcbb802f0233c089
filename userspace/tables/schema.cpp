#include "tables/schema.h"

#include <string>

#include "base/error.h"
#include "base/strings.h"

namespace weave::tables {

const std::vector<Table>& all_tables() {
  static const std::vector<Table> tables = {
      kernels_table(), copies_table(),  collectives_table(), steps_table(),     gaps_table(),
      waits_table(),   calls_table(),   ranges_table(),      operators_table(), modules_table(),
      marks_table(),   samples_table(), stacks_table(),      counters_table(),  devices_table(),
      inputs_table(),  losses_table()};
  return tables;
}

const Table& table_named(std::string_view name) {
  std::vector<std::string> names;
  for (const Table& table : all_tables()) {
    if (table.name == name) return table;
    names.emplace_back(table.name);
  }
  throw Error("there is no table named {}. The tables are {}.", name, join(names, ", "));
}

}  // namespace weave::tables
