#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/read/outline.hpp"
#include "analysis/read/run_shape.hpp"
#include "analysis/read/time_window.hpp"
#include "os/parallel.hpp"
#include "store/attempts.hpp"
#include "store/read_progress.hpp"

namespace rv {

// The run, attempt and time window that a user asks for.
struct RunQuery {
  std::string run;  // A directory, a file in one, or a name under runs_directory(). Empty: newest.
  std::optional<int> attempt;
  // Both count from the start of the attempt.
  std::optional<Nanos> since;
  std::optional<Nanos> until;
  std::vector<std::string> ignored_findings;
  bool since_first_step = false;  // In place of `since`. It needs open_window().
};

// One recorder's part of an attempt.
struct Recording {
  RecordingPath path;
  std::string host;
  Nanos origin = 0;  // The start of the attempt, on this host's monotonic clock.
  Window window;
  std::size_t index = 0;    // Its position in Run::recordings.
  std::optional<int> task;  // Empty unless a launcher started the recorder as one of its tasks.
  Nanos clock_lead = 0;     // How far its wall clock is ahead of most hosts', if clearly wrong.
  Nanos interval = 0;       // Between its samples.

  double elapsed(Nanos time) const { return to_seconds(time - origin); }
  // The part of the window that the recording reaches.
  Window covered(const Outline& outline) const {
    return {std::max(window.begin, outline.header.began), std::min(window.end, outline.last_time)};
  }
};

// One attempt of a run, or a time window of it.
struct Run {
  std::string directory;
  int attempt = 1;
  std::vector<Recording> recordings;
  std::vector<Attempt> other_attempts;
  std::vector<std::string> ignored_findings;
  int expected_tasks = 0;  // 0 where the launcher did not say.
  // If a folder of runs was named, how many it has besides this one, which is its newest.
  std::size_t runs_passed_over = 0;
  std::string window_notice;   // Says so if the start of the window is an estimate.
  bool has_succeeded = false;  // Every task had exited with 0 when the run was opened.

  RunShape shape() const { return {recordings.size(), has_succeeded}; }
  bool has_several_hosts() const;
  bool has_shared_host() const;  // Some host has several recordings.
};

// Throws Error if there is no such run or attempt.
Run open_run(const RunQuery& query);

// The attempt that a recording belongs to, with that recording only.
Run open_run(const RecordingPath& path);
Run open_run(const Attempt& attempt);
// The attempt that a recording belongs to, with all the recordings that it has now. Throws Error.
Run open_attempt_of(const RecordingPath& path, const RunQuery& query = {});

// Whether a window of `seconds`, in an attempt of `whole_seconds`, holds too many samples to
// replay. If so, read its chunks' rollups instead.
bool is_too_much_to_replay(const Run& run, double seconds, double whole_seconds);

// Sends the records within the recording's window to `sink`. Throws Error if it cannot be read, or
// if it is not one of several tasks and the window begins after its end.
Outline read_recording(const Recording& recording, RecordingSink& sink);

// Calls read(recording) for several at once, and take(recording, result) on this thread, in order.
template <class Read, class Take>
void for_each_recording(const Run& run, Read read, Take take) {
  const std::vector<Recording>& all = run.recordings;
  make_in_parallel(
      all.size(), [&](std::size_t index) { return read(all[index]); },
      [&](std::size_t index, auto& result) {
        take(all[index], result);
        report_read(all[index].path, index + 1 == all.size());
      });
}

}  // namespace rv
