/* The C interface of runvitals, for use inside a job. Functions are only ever added to it.
 *
 * Every function may be called from any thread, and in the child of a fork. A string that is
 * returned as `char*` is the caller's, to be released with runvitals_free(). */
#ifndef RUNVITALS_RUNVITALS_H
#define RUNVITALS_RUNVITALS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)
/* NOLINTBEGIN(readability-identifier-naming) */

const char* runvitals_version(void);
void runvitals_free(char* text);

/* Why the last call on this thread failed ("" if it did not), and whether its arguments were at
 * fault. */
const char* runvitals_error(void);
int runvitals_error_is_wrong_call(void);

/* Marks. They never wait or fail, and have no effect while nobody records. */

/* Ends a step. The second also gives the job's own number for it. */
void runvitals_step(void);
void runvitals_step_numbered(int64_t number);

/* Phases may nest and overlap. Pass each result to runvitals_phase_end() once, on any thread. */
uint64_t runvitals_phase_begin(const char* name);
void runvitals_phase_end(uint64_t phase);

/* Says what this process's allocator holds on `device`, which is "cuda:N" or a UUID, until the next
 * report. A negative figure is unknown. `ooms` counts all failed allocations so far. */
void runvitals_report_gpu_memory(const char* device, int64_t allocated_bytes,
                                 int64_t reserved_bytes, int64_t peak_allocated_bytes,
                                 int64_t ooms);

/* Nonzero while some recorder receives this process's marks. */
int runvitals_is_recorded(void);

/* Options are "name=value" strings, in an array that ends with NULL; NULL stands for none. A sample
 * is a flat JSON object of numbers. */

/* One sample, with no recording. It takes `pid` and `gpus`. NULL on failure. */
char* runvitals_snapshot(const char* const* options);

typedef struct runvitals_watch runvitals_watch;
typedef struct runvitals_summary runvitals_summary;

/* Returns zero if runvitals_watch_start() would reject these options. */
int runvitals_watch_accepts(const char* const* options);
/* Starts recording. NULL only for a wrong call: any other failure gives a warning, and a watch that
 * records nothing. The functions below take NULL for such a watch too.
 * "name=NAME" and any number of "tag=KEY=VALUE" label the run. With "keep=false", no directory is
 * left, and only the summary's "json" and "text" outlast the stop. */
runvitals_watch* runvitals_watch_start(const char* const* options);
/* Takes a last sample, and returns within three seconds. A second call does nothing. */
void runvitals_watch_stop(runvitals_watch* watch);
/* This one is for the Python package only, and may change.
 * Records the traceback of an exception that is leaving the watched block. It does not wait. */
void runvitals_watch_note_error(runvitals_watch* watch, const char* traceback);
/* This one is for the Python package only, and may change.
 * Records the id of a tracker's run, such as "wandb_run_id=1a2b". It does not wait. */
void runvitals_watch_note_setup(runvitals_watch* watch, const char* entry);
/* Stops the watch first. No other call may be using it. */
void runvitals_watch_free(runvitals_watch* watch);

/* Each function below returns NULL if it has nothing to give. */

/* The run's directory. */
char* runvitals_watch_path(runvitals_watch* watch);
/* The next warning that has not been returned. */
char* runvitals_watch_warning(runvitals_watch* watch);
/* The latest sample. It does not wait. */
char* runvitals_watch_latest(runvitals_watch* watch);
/* Each sample in turn, without waiting. A caller that is 32 behind misses the oldest. With the
 * option `log_every`, it gives one sample for each such period, and the last. */
char* runvitals_watch_next(runvitals_watch* watch);
/* Records a sample now. */
char* runvitals_watch_sample(runvitals_watch* watch);
/* Covers the watch from its start to now, or to its stop. */
runvitals_summary* runvitals_watch_summary(runvitals_watch* watch);

/* The runs in a folder, as `runvitals list --json` gives them; NULL or "" is the usual folder. It
 * takes `state`, `sort`, and `tag` any number of times. NULL on failure. */
char* runvitals_list(const char* folder, const char* const* options);

/* Summarises any run; NULL or "" is the newest. It takes `attempt`, `since` and `until`. */
runvitals_summary* runvitals_load(const char* run, const char* const* options);
/* `form` is "json" or "text", or one that reads the run again: "csv" for the samples, "html" for
 * the report, or "thread-profile" for the calling thread's stacks in speedscope's format. NULL on
 * failure. */
char* runvitals_summary_render(const runvitals_summary* summary, const char* form);
/* This one is for the Python package only, and may change.
 * The calling thread's calls below the last of `callers`, as HTML; "" if no sample fell there.
 * `callers` has a line for each frame, outermost first: the function's first line, its name and its
 * file, between tabs. Calls straight into a file of `hidden_folder` are left out. NULL on
 * failure. */
char* runvitals_summary_call_tree(const runvitals_summary* summary, const char* callers,
                                  const char* hidden_folder);
void runvitals_summary_free(runvitals_summary* summary);

/* NOLINTEND(readability-identifier-naming) */
#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
