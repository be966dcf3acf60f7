#pragma once

#include <Python.h>

/* In newer headers Py_RETURN_NONE assumes that None is immortal, which is false before 3.12. */
static inline PyObject* none(void) {
  Py_IncRef(Py_None);
  return Py_None;
}

/* Adds step(), Phase and set_hooks(). Negative on failure. */
int add_marks(PyObject* module);
