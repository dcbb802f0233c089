// Sets up the perf_weave module, and gives Python the ranges and marks of weave.h.
#include "emit/weave.h"
#include "python/types.h"

namespace weave::python {
namespace {

// A range object may be entered again before it is left, as in a recursive function, so it keeps a
// stack of the ranges that it has begun.
struct RangeState {
  std::string name;
  std::vector<weave_range> open;
};
using RangeObject = Object<RangeState>;

PyObject* create_range(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"name", nullptr};
    const char* name = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "s", const_cast<char**>(names), &name) != 0);
    return RangeObject::make(type, {name, {}});
  });
}

PyObject* enter_range(PyObject* self, PyObject* /*unused*/) {
  return guarded([&] {
    RangeState& state = RangeObject::of(self);
    state.open.push_back(weave_range_begin(state.name.c_str()));
    return own(Py_NewRef(self));
  });
}

PyObject* exit_range(PyObject* self, PyObject* /*exception*/) {
  return guarded([&] {
    RangeState& state = RangeObject::of(self);
    if (state.open.empty()) throw Error("the range {} was left without being entered", state.name);
    weave_range_end(&state.open.back());
    state.open.pop_back();
    return none();
  });
}

PyObject* mark(PyObject* /*module*/, PyObject* args) {
  return guarded([&] {
    const char* name = nullptr;
    check(PyArg_ParseTuple(args, "s", &name) != 0);
    weave_mark(name);
    return none();
  });
}

Ref make_module() {
  static PyMethodDef range_methods[] = {{"__enter__", enter_range, METH_NOARGS, nullptr},
                                        {"__exit__", exit_range, METH_VARARGS, nullptr},
                                        {}};
  static PyMethodDef functions[] = {
      {"mark", mark, METH_VARARGS, "Marks this instant in a recording."}, {}};
  static PyModuleDef definition = {
      .m_base = PyModuleDef_HEAD_INIT,
      .m_name = "perf_weave",
      .m_doc = "Reads perf recordings as columns, and adds ranges to them.",
      .m_size = -1,  // The module keeps its state in globals.
      .m_methods = functions,
      .m_slots = nullptr,
      .m_traverse = nullptr,
      .m_clear = nullptr,
      .m_free = nullptr};

  Ref module = own(PyModule_Create(&definition));
  const auto add = [&](const char* name, PyObject* object) {
    check(PyModule_AddObjectRef(module.get(), name, object) == 0);
  };
  error_type = own(PyErr_NewException("perf_weave.Error", nullptr, nullptr)).release();
  add("Error", error_type);
  const Ref recording = make_recording_type();
  add("Recording", recording.get());
  add("open", recording.get());
  add("MemoryMap", make_memory_map_type().get());
  add("range",
      RangeObject::make_type("perf_weave.range", "with range(name): a named span in a recording.",
                             create_range, range_methods)
          .get());
  return module;
}

}  // namespace
}  // namespace weave::python

PyMODINIT_FUNC PyInit_perf_weave() { return weave::python::guarded(weave::python::make_module); }
