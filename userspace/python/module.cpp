// Sets up the perf_weave module, and gives Python the marks and dumps of weave.h.
#include "emit/weave.h"
#include "python/table.h"
#include "python/types.h"

namespace weave::python {
namespace {

PyObject* mark(PyObject* /*module*/, PyObject* args) {
  return guarded([&] {
    const char* name = nullptr;
    check(PyArg_ParseTuple(args, "s", &name) != 0);
    weave_mark(name);
    return none();
  });
}

// The recorder answers at once unless it has been stopped, but other threads should run even then.
PyObject* dump(PyObject* /*module*/, PyObject* /*args*/) {
  PyThreadState* const state = PyEval_SaveThread();
  const int error = weave_dump();
  PyEval_RestoreThread(state);
  return PyBool_FromLong(error == 0 ? 1 : 0);
}

Ref make_module() {
  static PyMethodDef functions[] = {
      {"mark", mark, METH_VARARGS, "Marks this instant in a recording."},
      {"dump", dump, METH_NOARGS,
       "Has a flight recorder write its window. Returns whether it will."},
      {}};
  static PyModuleDef definition = {
      .m_base = PyModuleDef_HEAD_INIT,
      .m_name = "perf_weave",
      .m_doc = "Reads recordings and traces as tables, and adds ranges to them.",
      .m_size = -1,  // The module keeps its state in globals.
      .m_methods = functions,
      .m_slots = nullptr,
      .m_traverse = nullptr,
      .m_clear = nullptr,
      .m_free = nullptr};

  Ref module = own(PyModule_Create(&definition));
  const auto add = [&](const char* name, PyObject* object) {
    check(PyObject_SetAttrString(module.get(), name, object) == 0);
  };
  error_type = own(PyErr_NewException("perf_weave.Error", nullptr, nullptr)).release();
  add("Error", error_type);
  const Ref recording = make_recording_type();
  add("Recording", recording.get());
  add("open", recording.get());
  add("MemoryMap", make_memory_map_type().get());
  add("Table", make_table_type().get());
  add("range", make_range_type().get());
  return module;
}

}  // namespace
}  // namespace weave::python

PyMODINIT_FUNC PyInit_perf_weave() { return weave::python::guarded(weave::python::make_module); }
