// References, errors and values between C++ and Python's C API.
#pragma once

#include <Python.h>

#include <memory>
#include <string>
#include <vector>

#include "base/error.h"

namespace weave::python {

inline PyObject* error_type = nullptr;  // perf_weave.Error

// Thrown when Python already has an exception set.
struct Raised {};

using Ref = std::unique_ptr<PyObject, void (*)(PyObject*)>;

// Takes over a new reference.
inline Ref own(PyObject* object) {
  if (object == nullptr) throw Raised();
  return {object, Py_DecRef};
}

inline void check(bool ok) {
  if (!ok) throw Raised();
}

inline Ref none() { return own(Py_NewRef(Py_None)); }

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

// From a str, bytes or os.PathLike.
inline std::string to_path(PyObject* object) {
  PyObject* bytes = nullptr;
  check(PyUnicode_FSConverter(object, &bytes) != 0);
  return PyBytes_AsString(own(bytes).get());
}

// Runs the body of a function that Python calls. No C++ exception gets past it.
template <class Body>
PyObject* guarded(Body body) {
  try {
    return body().release();
  } catch (const Raised&) {
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    return PyErr_Format(error_type, "%s", error.what());
  }
}

// Lets other Python threads run while a file is read.
template <class Body>
auto without_gil(Body body) {
  const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> saved(PyEval_SaveThread(),
                                                                       PyEval_RestoreThread);
  return body();
}

// A Python object that owns a C++ one.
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
    Py_DECREF(reinterpret_cast<PyObject*>(type));
  }

  static Ref make_type(const char* name, const char* doc, newfunc create, PyMethodDef* methods,
                       PyGetSetDef* attributes = nullptr) {
    PyType_Slot slots[] = {{Py_tp_doc, const_cast<char*>(doc)},
                           {Py_tp_new, reinterpret_cast<void*>(create)},
                           {Py_tp_dealloc, reinterpret_cast<void*>(destroy)},
                           {Py_tp_methods, methods},
                           {attributes != nullptr ? Py_tp_getset : 0, attributes},
                           {0, nullptr}};
    PyType_Spec spec = {name, sizeof(Object), 0, Py_TPFLAGS_DEFAULT, slots};
    return own(PyType_FromSpec(&spec));
  }
};

Ref make_recording_type();
Ref make_memory_map_type();

}  // namespace weave::python
