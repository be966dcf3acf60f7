#pragma once

#include <optional>
#include <string>
#include <vector>

#include "analysis/outline.hpp"
#include "analysis/time_window.hpp"
#include "store/attempts.hpp"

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
  std::size_t index = 0;    // Its place in Run::recordings.
  std::optional<int> task;  // Empty for a recorder that was alone.
  Nanos clock_lead = 0;     // How far its wall clock is ahead of most, where that is plain.

  double elapsed(Nanos time) const { return to_seconds(time - origin); }
};

// One attempt of a run, or a stretch of it.
struct Run {
  std::string directory;
  int attempt = 1;
  std::vector<Recording> recordings;
  std::vector<Attempt> other_attempts;
  std::vector<std::string> ignored_findings;
  int expected_tasks = 0;  // 0 where the launcher did not say.

  bool has_several_hosts() const;
  bool has_shared_host() const;  // Some host has several recordings.
};

// Throws Error, saying what there is instead.
Run open_run(const RunQuery& query);

// The attempt that a recording belongs to, as far as that recording shows it.
Run open_run(const RecordingPath& path);
Run open_run(const Attempt& attempt);
// The attempt with all its recordings, as they stand now. Throws Error.
Run open_attempt_of(const RecordingPath& path, const RunQuery& query = {});

// Whether a stretch of this length, of an attempt that lasted `whole`, holds so many samples that
// the rollups of its chunks must stand in for them.
bool is_too_much_to_replay(const Run& run, double seconds, double whole_seconds);

// Sends the records within the recording's window. Throws Error, also if there are none because the
// window begins after the end of a recorder that was alone.
Outline read_recording(const Recording& recording, RecordingSink& sink);

}  // namespace rv
