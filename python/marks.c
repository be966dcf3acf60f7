/* Steps and phases. They are in C to be cheap, and never release the GIL. */
#include "native.h"

#include <stddef.h>
#include <string.h>
#include <structmember.h>
#include <time.h>

#include "runvitals/runvitals.h"

/* The Python package sets these three when it is imported. */
static PyObject* heartbeat;   /* Called from a mark about once a second. */
static PyObject* synchronize; /* Waits for the GPU to finish its work. */
static PyObject* syncing;     /* While this set is not empty, every mark calls synchronize. */

static PyObject* set_hooks(PyObject* Py_UNUSED(module), PyObject* arguments) {
  if (!PyArg_ParseTuple(arguments, "OOO!", &heartbeat, &synchronize, &PySet_Type, &syncing))
    return NULL;
  Py_IncRef(arguments);
  return none();
}

static int call_if_recorded(PyObject* hook) {
  if (hook == NULL || !runvitals_is_recorded()) return 0;
  PyObject* result = PyObject_CallObject(hook, NULL);
  Py_DecRef(result);
  return result == NULL ? -1 : 0;
}

static int before_mark(int sync) {
  static _Atomic time_t last_heartbeat;
  const time_t now = time(NULL);
  if (now != last_heartbeat) {
    last_heartbeat = now;
    if (call_if_recorded(heartbeat) < 0) return -1;
  }
  return sync || (syncing != NULL && PySet_Size(syncing) > 0) ? call_if_recorded(synchronize) : 0;
}

static PyObject* step(PyObject* Py_UNUSED(module), PyObject* argument) {
  const long long number = argument == Py_None ? -1 : PyLong_AsLongLong(argument);
  if (argument != Py_None && number < 0) {
    if (!PyErr_Occurred()) PyErr_SetString(PyExc_ValueError, "a step's number cannot be negative");
    return NULL;
  }
  if (before_mark(0) < 0) return NULL;
  runvitals_step_numbered(number);
  return none();
}

typedef struct {
  PyObject base;
  PyObject* name;
  PyObject* label; /* The name as bytes, without NULs. */
  PyObject* open;  /* A list, because one object may be entered again before it is left. */
  char sync;
} Phase;

static PyObject* label_of(PyObject* name) {
  if (!PyUnicode_Check(name)) {
    return PyErr_Format(PyExc_TypeError, "a phase needs a name, as in phase(\"forward\"), not %R",
                        name);
  }
  PyObject* bytes = PyUnicode_AsEncodedString(name, NULL, "backslashreplace");
  if (bytes == NULL || (Py_ssize_t)strlen(PyBytes_AsString(bytes)) == PyBytes_Size(bytes))
    return bytes;
  PyObject* escaped = PyObject_CallMethod(bytes, "replace", "cy", 0, "\\0");
  Py_DecRef(bytes);
  return escaped;
}

static PyObject* phase_new(PyTypeObject* type, PyObject* arguments, PyObject* keywords) {
  static char* names[] = {"name", "sync", NULL};
  PyObject* name = NULL;
  int sync = 0;
  if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "O|p:phase", names, &name, &sync))
    return NULL;
  PyObject* self = PyType_GenericAlloc(type, 0);
  if (self == NULL) return NULL;
  Phase* phase = (Phase*)self;
  Py_IncRef(name);
  phase->name = name;
  phase->sync = (char)sync;
  phase->label = label_of(name);
  phase->open = phase->label == NULL ? NULL : PyList_New(0);
  if (phase->open == NULL) Py_CLEAR(self);
  return self;
}

static void phase_free(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  const Phase* phase = (Phase*)self;
  Py_DecRef(phase->name);
  Py_DecRef(phase->label);
  Py_DecRef(phase->open);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DecRef((PyObject*)type);
}

static PyObject* phase_enter(PyObject* self, PyObject* Py_UNUSED(nothing)) {
  const Phase* phase = (Phase*)self;
  if (before_mark(phase->sync) < 0) return NULL;
  const uint64_t begun = runvitals_phase_begin(PyBytes_AsString(phase->label));
  PyObject* token = PyLong_FromUnsignedLongLong(begun);
  const int is_kept = token != NULL && PyList_Append(phase->open, token) == 0;
  Py_DecRef(token);
  if (!is_kept) runvitals_phase_end(begun);
  return is_kept ? none() : NULL;
}

/* Returns 0, which names no phase, for an empty list. */
static uint64_t pop_token(PyObject* list) {
  uint64_t token = 0;
#ifdef Py_GIL_DISABLED
  PyObject* last = PyObject_CallMethod(list, "pop", NULL);
  if (last == NULL) PyErr_Clear();
  if (last != NULL) token = PyLong_AsUnsignedLongLong(last);
  Py_DecRef(last);
#else
  const Py_ssize_t size = PyList_Size(list);
  if (size > 0) token = PyLong_AsUnsignedLongLong(PyList_GetItem(list, size - 1));
  if (size > 0) PyList_SetSlice(list, size - 1, size, NULL);
#endif
  return token;
}

static PyObject* phase_exit(PyObject* self, PyObject* arguments) {
  const Phase* phase = (Phase*)self;
  const uint64_t begun = pop_token(phase->open);
  /* A failure while waiting for the GPU must not replace the job's own exception. */
  const int has_failed = PyTuple_Size(arguments) > 0 && PyTuple_GetItem(arguments, 0) != Py_None;
  const int status = has_failed ? 0 : before_mark(phase->sync);
  runvitals_phase_end(begun);
  return status < 0 ? NULL : none();
}

int add_marks(PyObject* module) {
  static PyMethodDef functions[] = {
      {"set_hooks", set_hooks, METH_VARARGS, NULL}, {"step", step, METH_O, NULL}, {NULL}};
  static PyMethodDef methods[] = {{"__enter__", phase_enter, METH_NOARGS, NULL},
                                  {"__exit__", phase_exit, METH_VARARGS, NULL},
                                  {NULL}};
  static PyMemberDef members[] = {{"name", T_OBJECT, offsetof(Phase, name), READONLY, NULL},
                                  {"sync", T_BOOL, offsetof(Phase, sync), READONLY, NULL},
                                  {NULL}};
  static PyType_Slot slots[] = {{Py_tp_new, phase_new},
                                {Py_tp_dealloc, phase_free},
                                {Py_tp_methods, methods},
                                {Py_tp_members, members},
                                {0, NULL}};
  static PyType_Spec spec = {"runvitals._native.Phase", sizeof(Phase), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  if (PyModule_AddFunctions(module, functions) < 0) return -1;
  PyObject* type = PyType_FromSpec(&spec);
  const int status = type == NULL ? -1 : PyObject_SetAttrString(module, "Phase", type);
  Py_DecRef(type);
  return status;
}
