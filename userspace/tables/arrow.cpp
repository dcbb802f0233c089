#include "tables/arrow.h"

#include <array>
#include <bit>
#include <cerrno>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "tables/source.h"

namespace weave::tables {
namespace {

constexpr int64_t kNullable = 2;  // ARROW_FLAG_NULLABLE.
// A batch ends at either limit. The second also keeps the offsets of texts within their 32 bits.
constexpr int64_t kBatchRows = 65'536;
constexpr size_t kBatchTextBytes = size_t{32} << 20;

// Every schema, array and stream keeps what it points to in an Owned, which this frees.
template <class Owned, class Struct>
void release(Struct* released) {
  delete static_cast<Owned*>(released->private_data);
  released->release = nullptr;
}

// What a schema or an array of whole rows owns. A consumer may move a column out, and then marks it
// as released here.
template <class Struct>
struct Children {
  explicit Children(size_t count) : structs(count) {
    for (Struct& child : structs) pointers.push_back(&child);
  }
  ~Children() {
    for (Struct& child : structs) {
      if (child.release != nullptr) child.release(&child);
    }
  }
  Children(const Children&) = delete;
  Children& operator=(const Children&) = delete;

  std::vector<Struct> structs;
  std::vector<Struct*> pointers;
  const void* validity = nullptr;  // A whole row is never null.
};

// The values of one column in one batch.
class ColumnBuffers {
 public:
  explicit ColumnBuffers(Type type) : type_(type) {}

  void add(Source& source, const Value& value) {
    if (length_ % 8 == 0) validity_.push_back(0);
    if (value.is_null()) {
      ++null_count_;
    } else {
      validity_.back() |= static_cast<uint8_t>(1U << length_ % 8);
    }
    ++length_;
    if (type_ == Type::kText) {
      text_ += source.as_utf8(value.text());
      offsets_.push_back(static_cast<int32_t>(text_.size()));
    } else {
      numbers_.push_back(type_ == Type::kReal ? std::bit_cast<int64_t>(value.real())
                                              : value.integer());
    }
  }

  size_t text_bytes() const { return text_.size(); }

  static ArrowArray to_array(std::unique_ptr<ColumnBuffers> column) {
    const bool is_text = column->type_ == Type::kText;
    column->buffers_ = {column->validity_.data(), column->numbers_.data(), column->text_.data()};
    if (is_text) column->buffers_[1] = column->offsets_.data();
    ArrowArray array{};
    array.length = column->length_;
    array.null_count = column->null_count_;
    array.n_buffers = is_text ? 3 : 2;
    array.buffers = column->buffers_.data();
    array.release = release<ColumnBuffers>;
    array.private_data = column.release();
    return array;
  }

 private:
  Type type_;
  int64_t length_ = 0, null_count_ = 0;
  std::vector<uint8_t> validity_;  // It has a bit for each value, which is 0 for NULL.
  std::vector<int64_t> numbers_;
  std::vector<int32_t> offsets_ = {0};
  std::string text_;
  std::array<const void*, 3> buffers_{};
};

struct Stream {
  // At the end of the table, the result is marked as released.
  ArrowArray next_batch();

  const Table& table;
  std::shared_ptr<Source> source;
  std::mutex& mutex;
  size_t next_row = 0;
  std::string error = {};
};

ArrowArray Stream::next_batch() {
  const std::lock_guard lock(mutex);
  std::vector<std::unique_ptr<ColumnBuffers>> columns;
  columns.reserve(table.columns.size());
  for (const Column& column : table.columns)
    columns.push_back(std::make_unique<ColumnBuffers>(column.type));

  ArrowArray batch{};
  const size_t end = table.size(*source);
  for (size_t text_bytes = 0;
       next_row < end && batch.length < kBatchRows && text_bytes < kBatchTextBytes; ++next_row) {
    if (!table.has_row(*source, next_row)) continue;
    text_bytes = 0;
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i]->add(*source, table.columns[i].value(*source, next_row));
      text_bytes += columns[i]->text_bytes();
    }
    ++batch.length;
  }
  if (batch.length == 0) return batch;

  auto children = std::make_unique<Children<ArrowArray>>(columns.size());
  for (size_t i = 0; i < columns.size(); ++i)
    children->structs[i] = ColumnBuffers::to_array(std::move(columns[i]));
  batch.n_buffers = 1;
  batch.buffers = &children->validity;
  batch.n_children = static_cast<int64_t>(columns.size());
  batch.children = children->pointers.data();
  batch.release = release<Children<ArrowArray>>;
  batch.private_data = children.release();
  return batch;
}

Stream& state_of(ArrowArrayStream* stream) { return *static_cast<Stream*>(stream->private_data); }

// An exception must not reach the consumer, so it becomes the stream's error.
template <class Body>
int guarded(ArrowArrayStream* stream, Body body) {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    state_of(stream).error = error.what();
    return EIO;
  }
}

}  // namespace

ArrowSchema arrow_schema_of(const Table& table) {
  constexpr const char* kFormats[] = {"l", "g", "u"};  // int64, float64 and UTF-8, by Type.
  auto children = std::make_unique<Children<ArrowSchema>>(table.columns.size());
  for (size_t i = 0; i < table.columns.size(); ++i) {
    ArrowSchema& field = children->structs[i];
    field.format = kFormats[static_cast<size_t>(table.columns[i].type)];
    field.name = table.columns[i].name;
    field.flags = kNullable;
    field.release = [](ArrowSchema* released) { released->release = nullptr; };
  }
  ArrowSchema schema{};
  schema.format = "+s";  // A struct.
  schema.name = "";
  schema.n_children = static_cast<int64_t>(table.columns.size());
  schema.children = children->pointers.data();
  schema.release = release<Children<ArrowSchema>>;
  schema.private_data = children.release();
  return schema;
}

ArrowArrayStream arrow_stream_of(const Table& table, std::shared_ptr<Source> source,
                                 std::mutex& mutex) {
  return {.get_schema =
              [](ArrowArrayStream* stream, ArrowSchema* out) {
                return guarded(stream, [&] { *out = arrow_schema_of(state_of(stream).table); });
              },
          .get_next =
              [](ArrowArrayStream* stream, ArrowArray* out) {
                return guarded(stream, [&] { *out = state_of(stream).next_batch(); });
              },
          .get_last_error = [](ArrowArrayStream* stream) { return state_of(stream).error.c_str(); },
          .release = release<Stream>,
          .private_data = new Stream{table, std::move(source), mutex}};
}

}  // namespace weave::tables
