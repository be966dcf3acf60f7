#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/outline.hpp"
#include "analysis/time_window.hpp"

namespace rv {

// What a user asks to read.
struct RunQuery {
  std::string run;  // A directory, a file in one, or a name under runs_directory(). Empty: newest.
  std::optional<int> attempt;
  // From the start of the attempt.
  std::optional<Nanos> since;
  std::optional<Nanos> until;
  std::vector<std::string> ignored_findings;
};

// One recorder's part of an attempt.
struct Recording {
  RecordingPath path;
  std::string host;
  Nanos origin = 0;  // The start of the attempt, on this host's monotonic clock.
  Window window;

  double elapsed(Nanos time) const { return to_seconds(time - origin); }
};

// One attempt of a run, or a stretch of it.
struct Run {
  std::string directory;
  int attempt = 1;
  std::vector<Recording> recordings;
  std::vector<RecordingPath> other_attempts;
  std::vector<std::string> ignored_findings;
};

// Throws Error, saying what there is instead.
Run open_run(const RunQuery& query);

// The attempt that a recording belongs to, as far as that recording shows it.
Run open_run(const RecordingPath& path);

// Sends the records within the recording's window. Throws Error, also if there are none because the
// window begins after the end.
Outline read_recording(const Recording& recording, RecordingSink& sink);

}  // namespace rv
