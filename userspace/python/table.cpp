#include "python/table.h"

#include <utility>

#include "tables/arrow.h"

namespace weave::python {
namespace {

struct TableState {
  const tables::Table& table;
  std::shared_ptr<OpenTrace> trace;
};
using TableObject = Object<TableState>;

// It is made when the module is imported, and is never freed.
PyTypeObject* table_type = nullptr;

// Wraps one of Arrow's structs as its PyCapsule interface asks. A consumer that takes the contents
// marks the struct as released.
template <class Struct>
Ref to_capsule(Struct contents, const char* name) {
  const auto destroy = [](PyObject* capsule) {
    const std::unique_ptr<Struct> owned(
        static_cast<Struct*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule))));
    if (owned->release != nullptr) owned->release(owned.get());
  };
  return own(PyCapsule_New(new Struct(contents), name, destroy));
}

PyObject* arrow_schema(PyObject* self, PyObject* /*unused*/) {
  return guarded(
      [&] { return to_capsule(arrow_schema_of(TableObject::of(self).table), "arrow_schema"); });
}

// The interface lets a producer ignore the schema that is requested.
PyObject* arrow_stream(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"requested_schema", nullptr};
    PyObject* requested = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|O", const_cast<char**>(names),
                                      &requested) != 0);
    const auto& [table, trace] = TableObject::of(self);
    return to_capsule(arrow_stream_of(table, {trace, &trace->source}, trace->mutex),
                      "arrow_array_stream");
  });
}

PyObject* name(PyObject* self, void* /*unused*/) {
  return guarded([&] { return to_str(TableObject::of(self).table.name); });
}

PyObject* column_names(PyObject* self, void* /*unused*/) {
  return guarded([&] {
    return to_list(TableObject::of(self).table.columns,
                   [](const tables::Column& column) { return to_str(column.name); });
  });
}

PyObject* refuse_to_create(PyTypeObject* /*type*/, PyObject* /*args*/, PyObject* /*keywords*/) {
  return PyErr_Format(PyExc_TypeError, "a Table comes from perf_weave.open(path).table(name)");
}

}  // namespace

Ref make_table_type() {
  static PyMethodDef methods[] = {
      {"__arrow_c_stream__", with_keywords(arrow_stream), METH_VARARGS | METH_KEYWORDS,
       "A new stream of all the rows, by Arrow's PyCapsule interface."},
      {"__arrow_c_schema__", arrow_schema, METH_NOARGS,
       "The columns and their types, by Arrow's PyCapsule interface."},
      {}};
  static PyGetSetDef attributes[] = {
      {"name", name, nullptr, "The table's name.", nullptr},
      {"column_names", column_names, nullptr, "The columns' names, in order.", nullptr},
      {}};
  Ref type = TableObject::make_type("perf_weave.Table",
                                    "A table for pyarrow, pandas, Polars or DuckDB to read.",
                                    refuse_to_create, methods, attributes);
  table_type = reinterpret_cast<PyTypeObject*>(new_ref(type.get()).release());
  return type;
}

Ref make_table(const tables::Table& table, std::shared_ptr<OpenTrace> trace) {
  return TableObject::make(table_type, {table, std::move(trace)});
}

}  // namespace weave::python
