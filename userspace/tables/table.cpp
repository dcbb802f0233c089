#include "tables/table.h"

#include <utility>

#include "base/error.h"

namespace weave::tables {

const char* sql_name_of(Type type) {
  constexpr const char* kNames[] = {"INTEGER", "REAL", "TEXT"};
  return kNames[static_cast<size_t>(type)];
}

Table::Table(const char* name, const char* meaning, std::function<size_t(Source&)> size,
             OfRow<bool> has_row)
    : name(name), meaning(meaning), size(std::move(size)), has_row(std::move(has_row)) {}

void Table::integer(const char* name, const char* meaning, OfRow<Value> value) {
  columns.push_back({name, Type::kInteger, meaning, std::move(value)});
}

void Table::real(const char* name, const char* meaning, OfRow<Value> value) {
  columns.push_back({name, Type::kReal, meaning, std::move(value)});
}

void Table::text(const char* name, const char* meaning, OfRow<Value> value) {
  columns.push_back({name, Type::kText, meaning, std::move(value)});
}

const Column& Table::column(std::string_view name) const {
  for (const Column& column : columns) {
    if (column.name == name) return column;
  }
  throw Error("the table {} has no column named {}", this->name, name);
}

}  // namespace weave::tables
