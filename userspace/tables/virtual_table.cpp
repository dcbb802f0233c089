// SQLite asks a virtual table how it would use the conditions of a query (plan), and then for the
// rows that may meet them (start). We let SQLite test every condition again. So an index only has
// to leave out no matching row, and in any doubtful case all rows are read.
#include "tables/virtual_table.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <exception>
#include <string_view>

#include "base/error.h"
#include "tables/row_index.h"
#include "tables/source.h"

namespace weave::tables {
namespace {

// One way to look rows up. Its arguments are the values of the equal columns, then any upper bound,
// and then any lower bound.
struct Plan {
  RowIndex::Columns columns;
  std::vector<bool> matches_null;  // For each equal column: the test is IS, and not =.
  bool was_used = false;
  std::unique_ptr<RowIndex> index = {};
};

struct Binding {
  const Table& table;
  Source* source;
};

struct VirtualTable : sqlite3_vtab, Binding {
  std::deque<Plan> plans = {};
};

struct Cursor : sqlite3_vtab_cursor {
  VirtualTable& owner() const { return *static_cast<VirtualTable*>(pVtab); }
  size_t row() const { return index != nullptr ? index->row_at(position) : position; }

  const RowIndex* index = nullptr;  // Without one, a position is a row's number.
  size_t position = 0, end = 0;
  std::vector<Value> equal = {};
};

// An exception must not pass through SQLite, so it becomes the table's error.
template <class Body>
int guarded(sqlite3_vtab* table, Body body) {
  try {
    body();
    return SQLITE_OK;
  } catch (const std::exception& error) {
    sqlite3_free(table->zErrMsg);
    table->zErrMsg = sqlite3_mprintf("%s", error.what());
    return SQLITE_ERROR;
  }
}

// Planning.

// The conditions that an index can serve, as indexes into sqlite3_index_info::aConstraint.
struct Conditions {
  std::vector<int> equal, upper, lower;
};

Conditions usable_conditions(const Table& table, sqlite3_index_info* info) {
  Conditions found;
  for (int i = 0; i < info->nConstraint; ++i) {
    const auto& condition = info->aConstraint[i];
    if (condition.usable == 0 || condition.iColumn < 0) continue;
    const Type type = table.columns[static_cast<size_t>(condition.iColumn)].type;
    const unsigned char op = condition.op;
    if (op == SQLITE_INDEX_CONSTRAINT_EQ || op == SQLITE_INDEX_CONSTRAINT_IS) {
      const bool is_exact = sqlite3_stricmp(sqlite3_vtab_collation(info, i), "BINARY") == 0;
      if (type != Type::kReal && is_exact) found.equal.push_back(i);
    } else if (type == Type::kInteger) {
      if (op == SQLITE_INDEX_CONSTRAINT_LT || op == SQLITE_INDEX_CONSTRAINT_LE)
        found.upper.push_back(i);
      if (op == SQLITE_INDEX_CONSTRAINT_GT || op == SQLITE_INDEX_CONSTRAINT_GE)
        found.lower.push_back(i);
    }
  }
  return found;
}

// The bounds that are used, and a guess at the share of the rows that lie within them.
struct Bounds {
  std::optional<int> upper, lower;
  double share;
};

// Two bounds on one column are best, because the index then gives only rows that match.
Bounds choose_bounds(const Table& table, const sqlite3_index_info* info, const Conditions& usable) {
  const auto name_in = [&](int condition) -> std::string_view {
    return table.columns[static_cast<size_t>(info->aConstraint[condition].iColumn)].name;
  };
  Bounds best = {.upper = {}, .lower = {}, .share = 1};
  const auto consider = [&](const Bounds& bounds) {
    if (bounds.share < best.share) best = bounds;
  };
  for (const int lower : usable.lower) consider({.upper = {}, .lower = lower, .share = 0.5});
  for (const int upper : usable.upper) {
    consider({.upper = upper, .lower = {}, .share = 0.5});
    for (const int lower : usable.lower) {
      if (name_in(upper) == name_in(lower))
        consider({upper, lower, name_in(upper).ends_with("_ns") ? 1e-5 : 0.1});
      if (name_in(upper) == "start_ns" && name_in(lower) == "end_ns")
        consider({upper, lower, 1e-3});
    }
  }
  return best;
}

// A guess at the share of the rows that have one value in the column.
double share_of_one_value(std::string_view column) {
  return column.ends_with("_id") || column.ends_with("_ns") ? 1e-6 : 0.25;
}

void plan(VirtualTable& owner, sqlite3_index_info* info) {
  const Conditions usable = usable_conditions(owner.table, info);
  const Bounds bounds = choose_bounds(owner.table, info, usable);
  int argument_count = 0;
  const auto use = [&](int condition) {
    info->aConstraintUsage[condition].argvIndex = ++argument_count;
    return static_cast<size_t>(info->aConstraint[condition].iColumn);
  };
  RowIndex::Columns columns;
  std::vector<bool> matches_null;
  double share = bounds.share;
  for (const int condition : usable.equal) {
    columns.equal.push_back(use(condition));
    matches_null.push_back(info->aConstraint[condition].op == SQLITE_INDEX_CONSTRAINT_IS);
    share *= share_of_one_value(owner.table.columns[columns.equal.back()].name);
  }
  if (bounds.upper) columns.at_most = use(*bounds.upper);
  if (bounds.lower) columns.at_least = use(*bounds.lower);

  auto known = std::ranges::find_if(owner.plans, [&](const Plan& plan) {
    return plan.columns == columns && plan.matches_null == matches_null;
  });
  if (known == owner.plans.end()) known = owner.plans.insert(known, Plan{columns, matches_null});
  info->idxNum = static_cast<int>(known - owner.plans.begin());

  const double size =
      1 + (owner.source != nullptr ? static_cast<double>(owner.table.size(*owner.source)) : 0);
  info->estimatedRows = static_cast<sqlite3_int64>(std::ceil(size * share));
  info->estimatedCost = size * share + (argument_count > 0 ? std::log2(size) : size);
}

// Looking up.

// Returns nothing if SQLite's rules would have to convert one side in order to compare them.
std::optional<Value> to_key(sqlite3_value* argument, Type type) {
  const int given = sqlite3_value_type(argument);
  if (given == SQLITE_NULL) return Value();
  if (given == SQLITE_INTEGER && type == Type::kInteger) return sqlite3_value_int64(argument);
  if (given != SQLITE_TEXT || type != Type::kText) return std::nullopt;
  const auto* text = reinterpret_cast<const char*>(sqlite3_value_text(argument));
  return std::string_view(text, static_cast<size_t>(sqlite3_value_bytes(argument)));
}

// `widest` is the bound that all values meet. No value meets NULL, and none is lost if a fraction
// is dropped, because the index includes its bounds.
int64_t to_bound(sqlite3_value* argument, int64_t widest) {
  const int given = sqlite3_value_type(argument);
  if (given == SQLITE_NULL) return ~widest;
  return given == SQLITE_INTEGER || given == SQLITE_FLOAT ? sqlite3_value_int64(argument) : widest;
}

// Returns false if all rows must be read.
bool look_up(Cursor& cursor, Plan& plan, std::span<sqlite3_value*> arguments) {
  // Making an index costs more than reading all rows once, so it waits for a second look-up.
  if (arguments.empty() || !std::exchange(plan.was_used, true)) return false;
  const VirtualTable& owner = cursor.owner();
  auto argument = arguments.begin();
  cursor.equal.clear();
  for (const size_t column : plan.columns.equal) {
    const std::optional<Value> key = to_key(*argument++, owner.table.columns[column].type);
    if (!key) return false;
    if (key->is_null() && !plan.matches_null[cursor.equal.size()]) {
      cursor.position = cursor.end = 0;
      return true;
    }
    cursor.equal.push_back(*key);
  }
  const int64_t most = plan.columns.at_most ? to_bound(*argument++, INT64_MAX) : INT64_MAX;
  const int64_t least = plan.columns.at_least ? to_bound(*argument++, INT64_MIN) : INT64_MIN;

  if (plan.index == nullptr)
    plan.index = std::make_unique<RowIndex>(*owner.source, owner.table, plan.columns);
  cursor.index = plan.index.get();
  std::tie(cursor.position, cursor.end) = plan.index->find(cursor.equal, most, least);
  return true;
}

// An index has only the table's own rows, but the numbers below size() include others.
void skip_other_rows(Cursor& cursor) {
  const VirtualTable& owner = cursor.owner();
  while (cursor.index == nullptr && cursor.position < cursor.end &&
         !owner.table.has_row(*owner.source, cursor.position))
    ++cursor.position;
}

void start(Cursor& cursor, Plan& plan, std::span<sqlite3_value*> arguments) {
  if (look_up(cursor, plan, arguments)) return;
  cursor.index = nullptr;
  cursor.position = 0;
  cursor.end = cursor.owner().table.size(*cursor.owner().source);
  skip_other_rows(cursor);
}

void give_value(const Cursor& cursor, size_t column, sqlite3_context* result) {
  Source& source = *cursor.owner().source;
  const Value value = cursor.owner().table.columns[column].value(source, cursor.row());
  if (value.is<int64_t>()) {
    sqlite3_result_int64(result, value.integer());
  } else if (value.is<double>()) {
    sqlite3_result_double(result, value.real());
  } else if (!value.is_null()) {
    const std::string_view text = source.as_utf8(value.text());
    sqlite3_result_text64(result, text.data(), text.size(), SQLITE_STATIC, SQLITE_UTF8);
  }
}

Cursor& cursor_of(sqlite3_vtab_cursor* cursor) { return *static_cast<Cursor*>(cursor); }

sqlite3_module make_module() {
  sqlite3_module module{};
  module.xCreate = module.xConnect = [](sqlite3* database, void* data, int /*count*/,
                                        const char* const* /*arguments*/, sqlite3_vtab** table,
                                        char** /*error*/) {
    const Binding& binding = *static_cast<Binding*>(data);
    const int status = sqlite3_declare_vtab(database, create_statement(binding.table).c_str());
    if (status == SQLITE_OK) *table = new VirtualTable{{}, binding};
    return status;
  };
  module.xDestroy = module.xDisconnect = [](sqlite3_vtab* table) {
    delete static_cast<VirtualTable*>(table);
    return SQLITE_OK;
  };
  module.xBestIndex = [](sqlite3_vtab* table, sqlite3_index_info* info) {
    return guarded(table, [&] { plan(*static_cast<VirtualTable*>(table), info); });
  };
  module.xOpen = [](sqlite3_vtab* table, sqlite3_vtab_cursor** cursor) {
    return guarded(table, [&] { *cursor = new Cursor(); });
  };
  module.xClose = [](sqlite3_vtab_cursor* cursor) {
    delete &cursor_of(cursor);
    return SQLITE_OK;
  };
  module.xFilter = [](sqlite3_vtab_cursor* cursor, int plan_index, const char* /*plan_name*/,
                      int count, sqlite3_value** arguments) {
    return guarded(cursor->pVtab, [&] {
      start(cursor_of(cursor), cursor_of(cursor).owner().plans[static_cast<size_t>(plan_index)],
            {arguments, static_cast<size_t>(count)});
    });
  };
  module.xNext = [](sqlite3_vtab_cursor* cursor) {
    ++cursor_of(cursor).position;
    return guarded(cursor->pVtab, [&] { skip_other_rows(cursor_of(cursor)); });
  };
  module.xEof = [](sqlite3_vtab_cursor* cursor) {
    return cursor_of(cursor).position >= cursor_of(cursor).end ? 1 : 0;
  };
  module.xColumn = [](sqlite3_vtab_cursor* cursor, sqlite3_context* result, int column) {
    return guarded(cursor->pVtab,
                   [&] { give_value(cursor_of(cursor), static_cast<size_t>(column), result); });
  };
  module.xRowid = [](sqlite3_vtab_cursor* cursor, sqlite3_int64* id) {
    *id = static_cast<sqlite3_int64>(cursor_of(cursor).row());
    return SQLITE_OK;
  };
  return module;
}

}  // namespace

void add_virtual_table(sqlite3* database, const char* schema, const Table& table, Source* source) {
  static const sqlite3_module module = make_module();
  sqlite3_create_module_v2(database, table.name, &module, new Binding{table, source},
                           [](void* binding) { delete static_cast<Binding*>(binding); });
  execute(database, fmt::format("CREATE VIRTUAL TABLE {1}.{0} USING {0}", table.name, schema));
}

}  // namespace weave::tables
