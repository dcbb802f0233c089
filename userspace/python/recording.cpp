// The classes perf_weave.Recording and perf_weave.MemoryMap.
#include <filesystem>
#include <map>
#include <optional>

#include "analysis/info.h"
#include "memory/map_source.h"
#include "perfdata/reader.h"
#include "python/table.h"
#include "python/types.h"
#include "tables/dicts.h"
#include "tables/schema.h"

namespace weave::python {
namespace {

struct RecordingState {
  // What samples() and resolve() read.
  const std::string& only_path() const {
    if (paths.size() > 1)
      throw Error("this needs a single recording, and {} are open", paths.size());
    return paths[0];
  }

  std::vector<std::string> paths;
  std::string iomem;
  std::vector<std::string> events;
  Warnings warnings;
  std::shared_ptr<OpenTrace> trace;      // See trace_of().
  std::optional<memory::MemoryMap> map;  // It is read when the first address is resolved.
};
using RecordingObject = Object<RecordingState>;
using MapObject = Object<memory::MemoryMap>;

// Makes a memoryview, which NumPy can use without a copy. `format` is a code of the struct module.
template <class T>
Ref to_buffer(const std::vector<T>& values, const char* format) {
  const Ref bytes =
      own(PyBytes_FromStringAndSize(reinterpret_cast<const char*>(values.data()),
                                    static_cast<Py_ssize_t>(values.size() * sizeof(T))));
  return own(
      PyObject_CallMethod(own(PyMemoryView_FromObject(bytes.get())).get(), "cast", "s", format));
}

Ref to_column(const tables::StoredColumns::Column& column, const Interner& texts) {
  static_assert(sizeof(long) == sizeof(int64_t), "the codes l and L must mean 64 bits");
  if (const auto* values = std::get_if<tables::Integers>(&column.values))
    return to_buffer(*values, "l");
  if (const auto* values = std::get_if<tables::Unsigneds>(&column.values))
    return to_buffer(*values, "L");
  if (const auto* values = std::get_if<tables::Reals>(&column.values))
    return to_buffer(*values, "d");
  // Equal texts share one str, which saves most of the memory of a long column.
  std::map<uint32_t, Ref> strs;
  return to_list(std::get<tables::Texts>(column.values), [&](uint32_t id) {
    auto found = strs.find(id);
    if (found == strs.end()) found = strs.emplace(id, to_str(texts.text(id))).first;
    return new_ref(found->second.get());
  });
}

// Lets `read` fill a table, and returns that as a dict of columns.
template <class Read>
Ref read_table(Read read) {
  tables::StoredColumns table;
  without_gil([&] { read(table); });
  Ref dict = own(PyDict_New());
  for (tables::StoredColumns::Column& column : table.columns) {
    check(PyDict_SetItem(dict.get(), to_str(column.name).get(),
                         to_column(column, table.texts).get()) == 0);
    // Freeing each column as it is converted keeps the table from being in memory twice.
    column.values = tables::Integers();
  }
  return dict;
}

// The files are read when they are first needed, and only once.
std::shared_ptr<OpenTrace> trace_of(RecordingState& state) {
  if (state.trace == nullptr)
    state.trace = without_gil(
        [&] { return std::make_shared<OpenTrace>(timeline::TraceOptions{state.paths}); });
  return state.trace;
}

// Takes one path, or any iterable of them. They are made absolute, because they may be read later,
// after a change of directory.
std::vector<std::string> to_paths(PyObject* given) {
  const bool is_one = PyUnicode_Check(given) || PyBytes_Check(given) ||
                      PyObject_HasAttrString(given, "__fspath__") != 0;
  const Ref list = own(is_one ? Py_BuildValue("[O]", given) : PySequence_List(given));
  std::vector<std::string> paths;
  for (Py_ssize_t i = 0; i < PyList_Size(list.get()); ++i) {
    paths.push_back(std::filesystem::absolute(to_path(PyList_GetItem(list.get(), i))));
    std::error_code ignored;
    if (std::filesystem::is_fifo(paths.back(), ignored))
      throw Error("{} is a pipe. Save it to a file first.", paths.back());
  }
  if (paths.empty()) throw Error("the list of paths is empty");
  return paths;
}

// One of perf's recordings can be described without the work of making a trace of it.
void describe(RecordingState& state) {
  if (state.paths.size() == 1 && !importers::is_import(state.paths[0])) {
    const analysis::Info info = without_gil([&] { return analysis::make_info(state.paths[0]); });
    for (const perfdata::EventCount& event : info.events) state.events.push_back(event.name);
    state.warnings = info.warnings;
    return;
  }
  const timeline::Trace& trace = trace_of(state)->trace;
  for (const timeline::TraceEvent& event : trace.events) {
    if (std::ranges::find(state.events, event.name) == state.events.end())
      state.events.push_back(event.name);
  }
  state.warnings = trace.warnings;
}

PyObject* create_recording(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"path", "iomem", nullptr};
    PyObject* path = nullptr;
    PyObject* iomem = Py_None;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|OO", const_cast<char**>(names), &path,
                                      &iomem) != 0);
    RecordingState state{};
    state.paths = to_paths(path != nullptr ? path : to_str("perf.data").get());
    if (iomem != Py_None) state.iomem = std::filesystem::absolute(to_path(iomem));
    describe(state);
    return RecordingObject::make(type, std::move(state));
  });
}

PyObject* samples(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"event", nullptr};
    const char* name = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|z", const_cast<char**>(names), &name) != 0);
    const auto event = name != nullptr ? std::optional<std::string>(name) : std::nullopt;
    return read_table([&](tables::StoredColumns& table) {
      tables::read_samples(RecordingObject::of(self).only_path(), event, table);
    });
  });
}

template <void (*Store)(tables::Source&, tables::StoredColumns&)>
PyObject* stored_table(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    const std::shared_ptr<OpenTrace> open = trace_of(RecordingObject::of(self));
    return read_table([&](tables::StoredColumns& stored) {
      const std::lock_guard lock(open->mutex);
      Store(open->source, stored);
    });
  });
}

// Unlike `ranges`, this keeps the running numbers in PyTorch's names, so it needs its own trace.
PyObject* spans(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    return read_table([&](tables::StoredColumns& stored) {
      OpenTrace open({.files = RecordingObject::of(self).paths, .whole_range_names = true});
      tables::store_spans(open.source, stored);
    });
  });
}

PyObject* table(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"name", nullptr};
    const char* name = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "s", const_cast<char**>(names), &name) != 0);
    const tables::Table& wanted = tables::table_named(name);
    return make_table(wanted, trace_of(RecordingObject::of(self)));
  });
}

PyObject* table_names(PyObject* /*self*/, void* /*unused*/) {
  return guarded([] {
    return to_list(tables::all_tables(), [](const tables::Table& one) { return to_str(one.name); });
  });
}

Ref type_of(const memory::MemoryMap& map, PyObject* address) {
  const uint64_t number = PyLong_AsUnsignedLongLong(own(PyNumber_Index(address)).get());
  check(PyErr_Occurred() == nullptr);
  return to_str(map.type_of(number));
}

PyObject* resolve(PyObject* self, PyObject* address) {
  return guarded([&] {
    RecordingState& state = RecordingObject::of(self);
    if (!state.map) {
      perfdata::Reader reader(state.only_path());
      reader.read_header();
      state.map = memory::find_map(reader, state.iomem, state.warnings).map;
    }
    return type_of(*state.map, address);
  });
}

PyObject* events(PyObject* self, void* /*unused*/) {
  return guarded([&] { return to_list(RecordingObject::of(self).events, to_str); });
}

PyObject* warnings(PyObject* self, void* /*unused*/) {
  return guarded([&] { return to_list(RecordingObject::of(self).warnings, to_str); });
}

PyObject* create_map(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"path", nullptr};
    PyObject* path = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|O", const_cast<char**>(names), &path) != 0);
    return MapObject::make(type,
                           memory::read_map(path != nullptr ? to_path(path) : "/proc/iomem").map);
  });
}

PyObject* resolve_in_map(PyObject* self, PyObject* address) {
  return guarded([&] { return type_of(MapObject::of(self), address); });
}

constexpr const char* kResolveDoc = "The memory type of a physical address.";

}  // namespace

Ref make_recording_type() {
  static PyMethodDef methods[] = {
      {"table", with_keywords(table), METH_VARARGS | METH_KEYWORDS,
       "The table of that name, for pyarrow, pandas, Polars or DuckDB."},
      {"samples", with_keywords(samples), METH_VARARGS | METH_KEYWORDS,
       "Columns of all samples, or of one event's with its tracepoint fields."},
      {"dispatches", stored_table<tables::store_dispatches>, METH_NOARGS,
       "Columns of GPU kernels."},
      {"spans", spans, METH_NOARGS, "Columns of API calls and ranges."},
      {"counters", stored_table<tables::store_counters>, METH_NOARGS,
       "Columns of counter readings."},
      {"resolve", resolve, METH_O, kResolveDoc},
      {}};
  static PyGetSetDef attributes[] = {
      {"table_names", table_names, nullptr, "The names that table() takes.", nullptr},
      {"events", events, nullptr, "The events' names, in the file's order.", nullptr},
      {"warnings", warnings, nullptr, "What is lost or doubtful in the recording.", nullptr},
      {}};
  return RecordingObject::make_type("perf_weave.Recording",
                                    "Recording(path='perf.data', iomem=None)", create_recording,
                                    methods, attributes);
}

Ref make_memory_map_type() {
  static PyMethodDef methods[] = {{"resolve", resolve_in_map, METH_O, kResolveDoc}, {}};
  return MapObject::make_type("perf_weave.MemoryMap", "MemoryMap(path='/proc/iomem')", create_map,
                              methods);
}

}  // namespace weave::python
