// The class perf_weave.range, which is both a context manager and a decorator.
#include "base/embed.h"
#include "emit/weave.h"
#include "python/types.h"

WEAVE_EMBED(decorator_source, WEAVE_DECORATOR)

namespace weave::python {
namespace {

// A range object may be entered again before it is left, as in a recursive function, so it keeps a
// stack of the ranges that it has begun.
struct RangeState {
  std::string name;
  std::vector<weave_range> open;
};
using RangeObject = Object<RangeState>;

// Calls decorate() of decorator.py. Without a name, the range is named after the function.
Ref decorate(PyObject* function, PyTypeObject* range_type, const char* name) {
  // It is compiled on its first use, so that importing the module stays quick. It is never freed.
  static PyObject* globals = nullptr;
  if (globals == nullptr) {
    const std::string source(decorator_source());
    const Ref code = own(Py_CompileString(source.c_str(), "<frozen perf_weave>", Py_file_input));
    Ref names = own(
        Py_BuildValue("{sOss}", "__builtins__", PyEval_GetBuiltins(), "__name__", "perf_weave"));
    own(PyEval_EvalCode(code.get(), names.get(), names.get()));
    globals = names.release();
  }
  return own(PyObject_CallFunction(PyDict_GetItemString(globals, "decorate"), "OOz", function,
                                   range_type, name));
}

// A classmethod cannot be called, and neither can a staticmethod in Python 3.9. Both hold a
// function in __func__.
bool is_function(PyObject* object) {
  if (PyUnicode_Check(object)) return false;
  return PyCallable_Check(object) != 0 || PyObject_HasAttrString(object, "__func__") != 0;
}

PyObject* create_range(PyTypeObject* type, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const bool is_bare_decorator =
        PyTuple_Size(args) == 1 && keywords == nullptr && is_function(PyTuple_GetItem(args, 0));
    if (is_bare_decorator) return decorate(PyTuple_GetItem(args, 0), type, nullptr);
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
    return new_ref(self);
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

PyObject* call_range(PyObject* self, PyObject* args, PyObject* keywords) {
  return guarded([&] {
    const char* names[] = {"", nullptr};
    PyObject* function = nullptr;
    check(PyArg_ParseTupleAndKeywords(args, keywords, "O", const_cast<char**>(names), &function) !=
          0);
    return decorate(function, Py_TYPE(self), RangeObject::of(self).name.c_str());
  });
}

}  // namespace

Ref make_range_type() {
  static PyMethodDef methods[] = {{"__enter__", enter_range, METH_NOARGS, nullptr},
                                  {"__exit__", exit_range, METH_VARARGS, nullptr},
                                  {}};
  return RangeObject::make_type("perf_weave.range",
                                "with range(name), or @range(name): a named span in a recording.",
                                create_range, methods, nullptr, call_range);
}

}  // namespace weave::python
