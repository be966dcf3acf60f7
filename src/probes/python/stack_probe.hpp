#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "model/checks.hpp"
#include "model/job_process.hpp"
#include "model/records.hpp"

namespace rv {

inline constexpr double kHighestStackRate = 1000;

struct StackOptions {
  // Rounds a second, above 0 and up to kHighestStackRate. Empty for the adaptive default.
  std::optional<double> rate_hz;
  // Whether a process only feeds another. At the default rate, such a one may be read less often.
  std::function<bool(SubjectId)> is_worker = [](SubjectId) { return false; };
  // Such a thread is read in every round, so that its stack and its phase are of one moment.
  std::function<bool(int tid)> marks_phases = [](int) { return false; };
};

// Samples the Python stacks of a job's processes from outside, without pausing them.
class StackProbe {
 public:
  StackProbe(StackOptions options, SubjectIds& ids);
  ~StackProbe();

  // Call on each resource tick with the living processes, and with none when the recording ends.
  // It looks for interpreters among them, and ends the threads of processes that are gone.
  void follow(Nanos now, std::span<const JobProcess> processes, RecordSink& sink);

  // When to call sample(). After start-up, it is kForever while no process runs Python.
  Nanos next_due() const;

  // Describes new, renamed and ended threads, and sends a StackRound if one is due.
  void sample(Nanos now, RecordSink& sink);

  // Returns when the process's main thread last moved on, brief wake-ups aside. Empty unless it
  // has Python stacks.
  std::optional<Nanos> last_move(SubjectId process) const;

 private:
  class Sampler;
  std::unique_ptr<Sampler> sampler_;
};

// Whether stacks can be read on this machine, for `runvitals doctor`.
std::vector<Check> check_stacks();

}  // namespace rv
