// How a table is described. SQL, Arrow, CSV and the Python module all read these descriptions.
//
// A table stores nothing. It numbers its rows, and each column works out its value from a row's
// number. So a reader pays only for the columns that it asks for, and may take rows in any order.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace weave::tables {

class Source;

enum class Type : uint8_t { kInteger, kReal, kText };

// "INTEGER", "REAL" or "TEXT".
const char* sql_name_of(Type type);

// One cell. The constructors are implicit, so that a column can return what the trace holds.
class Value {
 public:
  Value() = default;  // Makes NULL, which stands for all that is unknown.
  template <std::integral Integer>
  Value(Integer number) : value_(static_cast<int64_t>(number)) {}
  Value(double number) : value_(number) {}
  // A column's text may hold any bytes, and must last as long as the Source does.
  Value(std::string_view text) : value_(text) {}
  Value(const char* text) : Value(std::string_view(text)) {}
  Value(const std::string& text) : Value(std::string_view(text)) {}
  Value(std::string&& temporary) = delete;
  template <class T>
  Value(const std::optional<T>& known) : Value(known ? Value(*known) : Value()) {}

  bool is_null() const { return value_.index() == 0; }
  template <class T>
  bool is() const {
    return std::holds_alternative<T>(value_);
  }
  // These give 0 or an empty text for NULL.
  int64_t integer() const { return get<int64_t>(); }
  double real() const { return get<double>(); }
  std::string_view text() const { return get<std::string_view>(); }

 private:
  template <class T>
  T get() const {
    const T* value = std::get_if<T>(&value_);
    return value != nullptr ? *value : T();
  }

  std::variant<std::monostate, int64_t, double, std::string_view> value_;
};

// A trace has 0 or an empty text for what it does not know.
inline Value unless_zero(uint64_t number) { return number != 0 ? Value(number) : Value(); }
inline Value unless_empty(std::string_view text) { return !text.empty() ? Value(text) : Value(); }

// Works out something about one row.
template <class Result>
using OfRow = std::function<Result(Source&, size_t row)>;

struct Column {
  const char* name;
  Type type;
  const char* meaning;
  OfRow<Value> value;
};

struct Table {
  Table(
      const char* name, const char* meaning, std::function<size_t(Source&)> size,
      OfRow<bool> has_row = [](Source&, size_t) { return true; });

  // These add a column.
  void integer(const char* name, const char* meaning, OfRow<Value> value);
  void real(const char* name, const char* meaning, OfRow<Value> value);
  void text(const char* name, const char* meaning, OfRow<Value> value);

  // Throws Error if there is no such column.
  const Column& column(std::string_view name) const;

  // Calls visit(row) for each of the table's rows.
  template <class Visit>
  void for_each_row(Source& source, Visit visit) const {
    for (size_t row = 0, end = size(source); row < end; ++row) {
      if (has_row(source, row)) visit(row);
    }
  }

  const char* name;
  const char* meaning;  // What one row stands for.
  // The rows are those numbers below size() for which has_row() holds. It applies the filters.
  std::function<size_t(Source&)> size;
  OfRow<bool> has_row;
  std::vector<Column> columns;
};

}  // namespace weave::tables
