#pragma once

#include <Python.h>

/* Newer headers' Py_RETURN_NONE takes None to be immortal, which before 3.12 it is not. */
static inline PyObject* none(void) {
  Py_IncRef(Py_None);
  return Py_None;
}

/* Adds step(), Phase and set_hooks(). Negative on failure. */
int add_marks(PyObject* module);
