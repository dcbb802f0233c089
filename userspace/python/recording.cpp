// The classes perf_weave.Recording and perf_weave.MemoryMap.
#include <filesystem>
#include <map>
#include <optional>

#include "analysis/info.h"
#include "memory/map_source.h"
#include "perfdata/reader.h"
#include "python/types.h"
#include "tables/tables.h"

namespace weave::python {
namespace {

struct RecordingState {
  std::string path;
  std::string iomem;
  analysis::Info info;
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

Ref to_column(const tables::Table::Column& column, const Interner& texts) {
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
    return own(Py_NewRef(found->second.get()));
  });
}

// Lets `read` fill a table, and returns that as a dict of columns.
template <class Read>
Ref read_table(Read read) {
  tables::Table table;
  without_gil([&] { read(table); });
  Ref dict = own(PyDict_New());
  for (tables::Table::Column& column : table.columns) {
    check(PyDict_SetItem(dict.get(), to_str(column.name).get(),
                         to_column(column, table.texts).get()) == 0);
    // Freeing each column as it is converted keeps the table from being in memory twice.
    column.values = tables::Integers();
  }
  return dict;
}

PyObject* create_recording(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"path", "iomem", nullptr};
    PyObject* path = nullptr;
    PyObject* iomem = Py_None;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|OO", const_cast<char**>(names), &path,
                                      &iomem) != 0);
    // Each table reads the file anew, so the paths must survive a change of directory.
    RecordingState state{};
    state.path = std::filesystem::absolute(path != nullptr ? to_path(path) : "perf.data");
    if (iomem != Py_None) state.iomem = std::filesystem::absolute(to_path(iomem));
    std::error_code ignored;
    if (std::filesystem::is_fifo(state.path, ignored))
      throw Error("{} is a pipe. Save it to a file first.", state.path);
    state.info = without_gil([&] { return analysis::make_info(state.path); });
    return RecordingObject::make(type, std::move(state));
  });
}

PyObject* samples(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"event", nullptr};
    const char* name = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "|z", const_cast<char**>(names), &name) != 0);
    const auto event = name != nullptr ? std::optional<std::string>(name) : std::nullopt;
    return read_table([&](tables::Table& table) {
      tables::read_samples(RecordingObject::of(self).path, event, table);
    });
  });
}

template <void (*Read)(const std::string&, tables::Table&)>
PyObject* table_method(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    return read_table([&](tables::Table& table) { Read(RecordingObject::of(self).path, table); });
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
      perfdata::Reader reader(state.path);
      reader.read_header();
      state.map = memory::find_map(reader, state.iomem, state.info.warnings).map;
    }
    return type_of(*state.map, address);
  });
}

PyObject* events(PyObject* self, void* /*unused*/) {
  return guarded([&] {
    return to_list(RecordingObject::of(self).info.events,
                   [](const auto& event) { return to_str(event.name); });
  });
}

PyObject* warnings(PyObject* self, void* /*unused*/) {
  return guarded([&] { return to_list(RecordingObject::of(self).info.warnings, to_str); });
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
      {"samples", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(samples)),
       METH_VARARGS | METH_KEYWORDS,
       "Columns of all samples, or of one event's with its tracepoint fields."},
      {"dispatches", table_method<tables::read_dispatches>, METH_NOARGS, "Columns of GPU kernels."},
      {"spans", table_method<tables::read_spans>, METH_NOARGS, "Columns of API calls and ranges."},
      {"counters", table_method<tables::read_counters>, METH_NOARGS,
       "Columns of counter readings."},
      {"resolve", resolve, METH_O, kResolveDoc},
      {}};
  static PyGetSetDef attributes[] = {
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
