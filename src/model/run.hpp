#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "model/subjects.hpp"
#include "model/time.hpp"

namespace rv {

// Enough to tell, on the same host, whether the process that wrote a file still lives.
struct WriterIdentity {
  std::string host;
  std::string boot_id;
  std::string pid_namespace;
  int pid = 0;
  std::int64_t start_ticks = 0;

  bool operator==(const WriterIdentity&) const = default;
};

inline constexpr Nanos kDefaultHangAfter = 300 * kSecond;

// What a recorder knew when it began.
struct RunHeader {
  WriterIdentity writer;
  std::string product_version;
  std::vector<std::string> command;
  std::string working_directory;
  std::map<std::string, std::string> environment;
  bool attached = false;  // It joined a running job, rather than starting one.
  Nanos interval = 0;
  Nanos began = 0;
  Nanos began_wall = 0;
  Nanos hang_after = kDefaultHangAfter;
  Launch launch;
  std::string cpus;  // Those that the job could run on at first, as in "0-3,8".

  bool operator==(const RunHeader&) const = default;
};

// Ties the monotonic clock to the wall clock, which may be stepped during a run.
struct ClockPair {
  Nanos monotonic = 0;
  Nanos wall = 0;

  Nanos to_wall(Nanos time) const { return wall + (time - monotonic); }
};

// A job may save a checkpoint first. One that goes on for longer took the signal for something
// else.
inline constexpr Nanos kTimeToObeyStop = 300 * kSecond;

struct RunEnding {
  // Stored in recordings.
  enum class Reason : std::uint8_t {
    JobEnded = 0,
    DurationPassed = 1,
    Detached = 2,
    Restarted = 3,  // The launcher started its ranks anew, and the next attempt goes on from here.
  };

  Nanos time = 0;
  Reason reason = Reason::JobEnded;
  Exit exit;
  // A signal that asked the job to stop, if its wrapper got one.
  std::optional<int> stop_signal;
  Nanos stop_time = 0;

  bool ends_job() const { return reason == Reason::JobEnded || reason == Reason::Restarted; }
  bool operator==(const RunEnding&) const = default;
};

}  // namespace rv
