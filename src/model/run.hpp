#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/subjects.hpp"
#include "model/time.hpp"

namespace rv {

// Identifies the process that wrote a file, so that a reader on the same host can tell whether it
// is still running.
struct WriterIdentity {
  std::string host;
  std::string boot_id;
  std::string pid_namespace;
  int pid = 0;
  std::int64_t start_ticks = 0;

  bool operator==(const WriterIdentity&) const = default;
};

inline constexpr Nanos kDefaultHangAfter = 300 * kSecond;

// What the recorder knew about the job when the recording began.
struct RunHeader {
  WriterIdentity writer;
  std::string product_version;
  std::vector<std::string> command;
  std::string working_directory;
  std::map<std::string, std::string> environment;
  bool attached = false;  // The recorder attached to a running job instead of starting it.
  Nanos interval = 0;
  Nanos began = 0;
  Nanos began_wall = 0;
  Nanos hang_after = kDefaultHangAfter;
  Launch launch;
  std::string cpus;  // The CPUs that the job could use at the start, as in "0-3,8".

  bool operator==(const RunHeader&) const = default;
};

// Ties the monotonic clock to the wall clock, which may be stepped during a run.
struct ClockPair {
  Nanos monotonic = 0;
  Nanos wall = 0;

  Nanos to_wall(Nanos time) const { return wall + (time - monotonic); }
};

// How long a job may take to exit after a stop signal, as it may save a checkpoint first. If it
// runs for longer, the signal is not counted as the reason for its end.
inline constexpr Nanos kStopGracePeriod = 300 * kSecond;

struct RunEnding {
  // The values are stored in recordings.
  enum class Reason : std::uint8_t {
    JobEnded = 0,
    DurationPassed = 1,
    Detached = 2,
    Restarted = 3,  // The launcher restarted its ranks, and the next attempt continues from here.
  };

  Nanos time = 0;
  Reason reason = Reason::JobEnded;
  Exit exit;
  // The signal that asked the job to stop, if `runvitals record` received one.
  std::optional<int> stop_signal;
  Nanos stop_time = 0;

  bool ends_job() const { return reason == Reason::JobEnded || reason == Reason::Restarted; }
  bool operator==(const RunEnding&) const = default;
};

}  // namespace rv
