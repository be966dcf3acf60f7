#pragma once

#include <cstdint>
#include <optional>

#include "model/time.hpp"

namespace rv::python {

// Lead threads are those that drive the job, such as trainers' main threads.
enum class RoundKind { AllThreads, LeadThreads };

// Chooses the time between stack-sampling rounds, and which threads each reads. Without a fixed
// rate it starts fast, so that a short run has a useful profile, and slows as the run gets older
// and while the job sleeps. Either way it slows further to stay within a CPU budget.
//
// Both choices are made before the round, and a thread keeps its stack until it is next read. So
// reading a thread less often makes its shares of time less precise, but does not shift them.
class RoundSchedule {
 public:
  struct Round {
    Nanos interval;
    RoundKind kind;
  };
  // The mean rounds a second: all of them, and those among them that read every thread.
  struct Rates {
    double rounds;
    double full_rounds;
  };

  RoundSchedule(std::optional<double> rate_hz, std::uint64_t seed)
      : rate_hz_(rate_hz), random_(seed) {}

  // Reading the CPU clock has a cost too, so cheap rounds are timed only now and then.
  bool wants_cost(RoundKind kind) const;
  void add_cost(RoundKind kind, Nanos cpu_time_of_round);
  void note_process_count(std::size_t count) { processes_ = count; }
  void note_whether_all_lead(bool all_lead) { all_lead_ = all_lead; }
  // A thread had a new stack, or the job used a CPU.
  void note_activity(Nanos age) { last_activity_ = age; }
  void note_move_of_lead(Nanos age) { last_activity_ = last_move_of_lead_ = age; }

  Rates rates(Nanos age) const;
  // Whether the job has slept for long enough to lower the rate.
  bool is_resting(Nanos age) const { return rates(age).rounds < rates_when_awake(age).rounds; }
  // Whether the CPU budget keeps the rate under half of the fixed rate, or under the lowest default
  // rate.
  bool is_held_back(Nanos age) const;
  bool has_fixed_rate() const { return rate_hz_.has_value(); }
  // The interval is random, so that rounds cannot line up with a periodic job.
  Round next_round(Nanos age);

 private:
  struct Cost {
    double mean = 0;
    std::int64_t rounds = 0;
  };

  double budget(Nanos age) const;
  Rates rates_when_awake(Nanos age) const;

  std::optional<double> rate_hz_;
  std::uint64_t random_;
  Cost full_;
  Cost leads_;
  double full_rounds_owed_ = 0;
  std::size_t processes_ = 1;
  bool all_lead_ = true;
  Nanos last_activity_ = 0;
  Nanos last_move_of_lead_ = 0;
};

}  // namespace rv::python
