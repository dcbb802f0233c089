// Runs one SQL statement that reads the tables.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tables/sqlite.h"

namespace weave::tables {

// All of its functions throw Error.
class Query {
 public:
  // Finds the mistakes that the constructor would, without the wait for a trace to be read.
  static void check(const std::string& sql) { const Query compiled(nullptr, sql); }

  Query(Source& source, const std::string& sql) : Query(&source, sql) {}

  // No two are the same: a name that comes again gets ":1", ":2" and so on.
  const std::vector<std::string>& column_names() const { return names_; }

  // Replaces `row` with the next one, and returns false if there is none. Its texts last until the
  // next call. A blob is given as text, in hex.
  bool next(std::vector<Value>& row);

 private:
  Query(Source* source, const std::string& sql);

  Statement compile(const char*& sql) const;
  Value value_at(int column);

  Connection database_;
  Statement statement_;
  std::vector<std::string> names_;
  std::deque<std::string> blobs_;
};

}  // namespace weave::tables
