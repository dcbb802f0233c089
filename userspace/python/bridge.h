// Carries references, errors and values between C++ and Python's C API.
#pragma once

#include <Python.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"

namespace weave::python {

// This is perf_weave.Error. It is made when the module is imported, and is never freed.
inline PyObject* error_type = nullptr;

// This is thrown when a call into Python has failed, and has set its own exception.
struct PythonException {};

// An owned reference to a Python object.
using Ref = std::unique_ptr<PyObject, void (*)(PyObject*)>;

// Takes over the new reference that a call into Python returned, or throws if the call failed.
inline Ref own(PyObject* object) {
  if (object == nullptr) throw PythonException();
  return {object, Py_DecRef};
}

inline void check(bool ok) {
  if (!ok) throw PythonException();
}

// Makes another reference to an object. Py_NewRef does so too, but Python 3.9 lacks it.
inline Ref new_ref(PyObject* object) {
  Py_IncRef(object);
  return own(object);
}

inline Ref none() { return new_ref(Py_None); }

inline Ref to_str(std::string_view text) {
  return own(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "replace"));
}

template <class Item, class Convert>
Ref to_list(const std::vector<Item>& items, Convert convert) {
  Ref list = own(PyList_New(static_cast<Py_ssize_t>(items.size())));
  Py_ssize_t index = 0;
  for (const Item& item : items) PyList_SetItem(list.get(), index++, convert(item).release());
  return list;
}

// Takes a str, bytes or os.PathLike.
inline std::string to_path(PyObject* object) {
  PyObject* bytes = nullptr;
  check(PyUnicode_FSConverter(object, &bytes) != 0);
  return PyBytes_AsString(own(bytes).get());
}

// Runs the body of a function that Python calls, and turns any C++ exception into one of Python's.
template <class Body>
PyObject* guarded(Body body) {
  try {
    return body().release();
  } catch (const PythonException&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    return PyErr_Format(error_type, "%s", error.what());
  }
}

// A method that takes keywords is listed under the type of one that does not.
inline PyCFunction with_keywords(PyCFunctionWithKeywords method) {
  return reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(method));
}

// Lets other Python threads run while a file is read.
template <class Body>
auto without_gil(Body body) {
  const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> saved(PyEval_SaveThread(),
                                                                       PyEval_RestoreThread);
  return body();
}

// A Python object that owns a C++ one. Python allocates it and runs no constructor, so the C++
// object lives behind a pointer.
template <class State>
struct Object {
  PyObject_HEAD State* state;

  static State& of(PyObject* self) { return *reinterpret_cast<Object*>(self)->state; }

  static Ref make(PyTypeObject* type, State initial) {
    Ref self = own(PyType_GenericAlloc(type, 0));
    reinterpret_cast<Object*>(self.get())->state = new State(std::move(initial));
    return self;
  }

  static void destroy(PyObject* self) {
    PyTypeObject* type = Py_TYPE(self);
    delete reinterpret_cast<Object*>(self)->state;
    PyObject_Free(self);
    // Each object of a heap type holds a reference to that type.
    Py_DECREF(reinterpret_cast<PyObject*>(type));
  }

  static Ref make_type(const char* name, const char* doc, newfunc create, PyMethodDef* methods,
                       PyGetSetDef* attributes = nullptr, ternaryfunc call = nullptr) {
    std::vector<PyType_Slot> slots = {{Py_tp_doc, const_cast<char*>(doc)},
                                      {Py_tp_new, reinterpret_cast<void*>(create)},
                                      {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                                      {Py_tp_methods, methods}};
    if (attributes != nullptr) slots.push_back({Py_tp_getset, attributes});
    if (call != nullptr) slots.push_back({Py_tp_call, reinterpret_cast<void*>(call)});
    slots.push_back({0, nullptr});
    PyType_Spec spec = {.name = name,
                        .basicsize = sizeof(Object),
                        .itemsize = 0,
                        .flags = Py_TPFLAGS_DEFAULT,
                        .slots = slots.data()};
    return own(PyType_FromSpec(&spec));
  }
};

}  // namespace weave::python
