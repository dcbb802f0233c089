// Gives a table to another library through Arrow's C stream interface. The three structs are the
// ABI that https://arrow.apache.org/docs/format/CStreamInterface.html and CDataInterface.html
// define, so no Arrow library is needed.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>

#include "tables/table.h"

namespace weave::tables {

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema* out);
  int (*get_next)(ArrowArrayStream*, ArrowArray* out);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};

// The table must outlive both results, and the caller must release them.
ArrowSchema arrow_schema_of(const Table& table);
// The consumer may read from any thread, so the stream holds `mutex` while it uses the source. The
// mutex must last as long as the source does.
ArrowArrayStream arrow_stream_of(const Table& table, std::shared_ptr<Source> source,
                                 std::mutex& mutex);

}  // namespace weave::tables
