#pragma once

#include <deque>
#include <map>

#include "analysis/read/run_shape.hpp"
#include "analysis/read/sinks.hpp"
#include "analysis/read/thread_states.hpp"
#include "analysis/series/series.hpp"

namespace rv {

// How far back a live view looks.
inline constexpr Nanos kRecent = 120 * kSecond;

// Keeps the latest readings and stacks of a recording that passes through to another sink, and the
// series that a live view draws. Only the first and last minutes are replayed; rollups stand in for
// the rest. Of a wide run, they stand in for every complete chunk.
class LiveState : public ForwardingSink {
 public:
  // `until` is the time to show, or kForever for now. With many recordings, series are coarser.
  LiveState(Nanos until, RecordingSink& next, RunShape shape = {})
      : ForwardingSink(next),
        until_(until),
        is_one_of_many_(shape.recordings > 16),
        is_wide_(shape.is_wide()) {}

  void chunk(const ClockPair& start) override;
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;

  // Returns nothing if the subject has ended, or if its latest sample lacks the metric.
  std::optional<double> latest(SubjectId subject, Metric metric) const;
  // Returns null unless the metric is one of the few that are drawn. Steps gives steps a second.
  const Series* series(SubjectId subject, Metric metric) const;
  const ThreadStates& threads() const { return threads_; }
  // No step was seen after this.
  std::optional<Nanos> last_step() const {
    return steps_seen_.empty() ? std::nullopt : std::optional(steps_seen_.back().time);
  }
  // Steps a second, from the first step seen after `since` to the last. Empty before two are seen.
  std::optional<double> step_rate(Nanos since) const;

 private:
  void extend(SubjectId subject, Metric metric, Nanos time, Nanos span, Aggregate readings);
  void add_to_series(const Sample& sample);
  void count_steps(double steps, Nanos time, Nanos span);

  struct Living {
    Scope scope = Scope::Job;
    Readings readings;
  };

  struct StepsSeen {
    Nanos time = 0;
    double steps = 0;
  };

  Nanos until_;
  bool is_one_of_many_;
  bool is_wide_;
  ClockPair clock_;
  int chunks_seen_ = 0;
  std::map<SubjectId, Living> living_;
  std::map<std::pair<SubjectId, Metric>, Series> series_;
  ThreadStates threads_;
  std::optional<double> steps_;
  std::deque<StepsSeen> steps_seen_;  // Some of the latest samples in which the count rose.
};

}  // namespace rv
