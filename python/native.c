/* runvitals._native: the C interface, one to one. Text crosses as bytes. Calls that may wait
 * release the GIL, and marks never do. */
#include "native.h"

#include "runvitals/runvitals.h"

/* Only tags can go past this, and the library rejects them well before it. */
enum { kMostOptions = 160 };

static const char kWatch[] = "runvitals.watch";
static const char kSummary[] = "runvitals.summary";

/* Handles a NULL result: raises the library's error if it has one, and otherwise returns None. */
static PyObject* absent(void) {
  if (*runvitals_error() == '\0') return none();
  PyObject* message = PyUnicode_DecodeFSDefault(runvitals_error());
  if (message == NULL) return NULL;
  PyErr_SetObject(runvitals_error_is_wrong_call() ? PyExc_ValueError : PyExc_OSError, message);
  Py_DECREF(message);
  return NULL;
}

static PyObject* take_text(char* text) {
  if (text == NULL) return absent();
  PyObject* bytes = PyBytes_FromString(text);
  runvitals_free(text);
  return bytes;
}

static void free_watch(PyObject* capsule) {
  runvitals_watch_free(PyCapsule_GetPointer(capsule, kWatch));
}

static void free_summary(PyObject* capsule) {
  runvitals_summary_free(PyCapsule_GetPointer(capsule, kSummary));
}

static PyObject* take_summary(runvitals_summary* summary) {
  return summary == NULL ? absent() : PyCapsule_New(summary, kSummary, free_summary);
}

/* Fills `texts`, which must be zeroed, from a tuple of bytes. */
static int read_texts(PyObject* tuple, const char* texts[kMostOptions + 1]) {
  const Py_ssize_t count = PyTuple_Size(tuple);
  for (Py_ssize_t i = 0; i < count && i < kMostOptions; ++i) {
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(tuple, i), (char**)&texts[i], NULL) < 0) return -1;
  }
  return 0;
}

#define WITHOUT_GIL(statement)                   \
  do {                                           \
    PyThreadState* thread = PyEval_SaveThread(); \
    statement;                                   \
    PyEval_RestoreThread(thread);                \
  } while (0)
#define FUNCTION(name) static PyObject* name(PyObject* Py_UNUSED(module), PyObject* argument)

FUNCTION(report_gpu_memory) {
  const char* device = NULL;
  long long figures[4];
  if (!PyArg_ParseTuple(argument, "yLLLL", &device, figures, figures + 1, figures + 2, figures + 3))
    return NULL;
  runvitals_report_gpu_memory(device, figures[0], figures[1], figures[2], figures[3]);
  return none();
}

FUNCTION(is_recorded) {
  (void)argument;
  return PyBool_FromLong(runvitals_is_recorded());
}

FUNCTION(version) {
  (void)argument;
  return PyUnicode_FromString(runvitals_version());
}

FUNCTION(snapshot) {
  const char* options[kMostOptions + 1] = {0};
  char* sample = NULL;
  if (read_texts(argument, options) < 0) return NULL;
  WITHOUT_GIL(sample = runvitals_snapshot(options));
  return take_text(sample);
}

FUNCTION(load) {
  const char* run_and_options[kMostOptions + 1] = {0};
  runvitals_summary* summary = NULL;
  if (read_texts(argument, run_and_options) < 0) return NULL;
  WITHOUT_GIL(summary = runvitals_load(run_and_options[0], run_and_options + 1));
  return take_summary(summary);
}

FUNCTION(list_runs) {
  const char* folder_and_options[kMostOptions + 1] = {0};
  char* text = NULL;
  if (read_texts(argument, folder_and_options) < 0) return NULL;
  WITHOUT_GIL(text = runvitals_list(folder_and_options[0], folder_and_options + 1));
  return take_text(text);
}

FUNCTION(render) {
  PyObject* capsule = NULL;
  const char* form = NULL;
  if (!PyArg_ParseTuple(argument, "Os", &capsule, &form)) return NULL;
  const runvitals_summary* summary = PyCapsule_GetPointer(capsule, kSummary);
  char* text = NULL;
  if (summary == NULL) return NULL;
  WITHOUT_GIL(text = runvitals_summary_render(summary, form));
  return take_text(text);
}

FUNCTION(call_tree) {
  PyObject* capsule = NULL;
  const char* callers = NULL;
  const char* hidden_folder = NULL;
  if (!PyArg_ParseTuple(argument, "Oyy", &capsule, &callers, &hidden_folder)) return NULL;
  const runvitals_summary* summary = PyCapsule_GetPointer(capsule, kSummary);
  char* text = NULL;
  if (summary == NULL) return NULL;
  WITHOUT_GIL(text = runvitals_summary_call_tree(summary, callers, hidden_folder));
  return take_text(text);
}

FUNCTION(check) {
  const char* options[kMostOptions + 1] = {0};
  int are_accepted = 0;
  if (read_texts(argument, options) < 0) return NULL;
  WITHOUT_GIL(are_accepted = runvitals_watch_accepts(options));
  return are_accepted ? none() : absent();
}

FUNCTION(watch_start) {
  const char* options[kMostOptions + 1] = {0};
  runvitals_watch* watch = NULL;
  if (read_texts(argument, options) < 0) return NULL;
  WITHOUT_GIL(watch = runvitals_watch_start(options));
  return watch == NULL ? absent() : PyCapsule_New(watch, kWatch, free_watch);
}

FUNCTION(watch_stop) {
  runvitals_watch* watch = PyCapsule_GetPointer(argument, kWatch);
  if (watch == NULL) return NULL;
  WITHOUT_GIL(runvitals_watch_stop(watch));
  return none();
}

static PyObject* tell_watch(PyObject* arguments, void (*tell)(runvitals_watch*, const char*)) {
  PyObject* capsule = NULL;
  const char* text = NULL;
  if (!PyArg_ParseTuple(arguments, "Oy", &capsule, &text)) return NULL;
  runvitals_watch* watch = PyCapsule_GetPointer(capsule, kWatch);
  if (watch == NULL) return NULL;
  tell(watch, text);
  return none();
}

FUNCTION(watch_note_error) {
  return tell_watch(argument, runvitals_watch_note_error);
}

FUNCTION(watch_note_setup) {
  return tell_watch(argument, runvitals_watch_note_setup);
}

FUNCTION(watch_sample) {
  runvitals_watch* watch = PyCapsule_GetPointer(argument, kWatch);
  char* sample = NULL;
  if (watch == NULL) return NULL;
  WITHOUT_GIL(sample = runvitals_watch_sample(watch));
  return take_text(sample);
}

FUNCTION(watch_summary) {
  runvitals_watch* watch = PyCapsule_GetPointer(argument, kWatch);
  runvitals_summary* summary = NULL;
  if (watch == NULL) return NULL;
  WITHOUT_GIL(summary = runvitals_watch_summary(watch));
  return take_summary(summary);
}

static PyObject* text_of_watch(PyObject* capsule, char* (*read)(runvitals_watch*)) {
  runvitals_watch* watch = PyCapsule_GetPointer(capsule, kWatch);
  return watch == NULL ? NULL : take_text(read(watch));
}

FUNCTION(watch_path) {
  return text_of_watch(argument, runvitals_watch_path);
}

FUNCTION(watch_warning) {
  return text_of_watch(argument, runvitals_watch_warning);
}

FUNCTION(watch_latest) {
  return text_of_watch(argument, runvitals_watch_latest);
}

FUNCTION(watch_next) {
  return text_of_watch(argument, runvitals_watch_next);
}

#define METHOD(name, flags) {#name, name, flags, NULL}

static PyMethodDef methods[] = {
    METHOD(report_gpu_memory, METH_VARARGS),
    METHOD(is_recorded, METH_NOARGS),
    METHOD(version, METH_NOARGS),
    METHOD(snapshot, METH_VARARGS),
    METHOD(load, METH_VARARGS),
    METHOD(list_runs, METH_VARARGS),
    METHOD(render, METH_VARARGS),
    METHOD(call_tree, METH_VARARGS),
    METHOD(check, METH_VARARGS),
    METHOD(watch_start, METH_VARARGS),
    METHOD(watch_stop, METH_O),
    METHOD(watch_note_error, METH_VARARGS),
    METHOD(watch_note_setup, METH_VARARGS),
    METHOD(watch_sample, METH_O),
    METHOD(watch_summary, METH_O),
    METHOD(watch_path, METH_O),
    METHOD(watch_warning, METH_O),
    METHOD(watch_latest, METH_O),
    METHOD(watch_next, METH_O),
    {NULL, NULL, 0, NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "runvitals._native", NULL, -1, methods};

PyMODINIT_FUNC PyInit__native(void) { /* NOLINT: Python chooses the name. */
  PyObject* module = PyModule_Create(&definition);
  if (module != NULL && add_marks(module) < 0) Py_CLEAR(module);
#ifdef Py_GIL_DISABLED
  if (module != NULL) PyUnstable_Module_SetGIL(module, Py_MOD_GIL_NOT_USED);
#endif
  return module;
}
