#pragma once

#include <map>

#include "analysis/forwarding_sink.hpp"
#include "analysis/live/trail.hpp"
#include "analysis/thread_states.hpp"

namespace rv {

// Notes, of a recording on its way to another sink, how things stand and how they got there.
// Only the first and last minutes are replayed for it; rollups do for the rest.
class Present : public ForwardingSink {
 public:
  // `until` is the moment to show, or kForever for now. One of many `recordings` keeps less.
  Present(Nanos until, RecordingSink& next, std::size_t recordings = 1)
      : ForwardingSink(next), until_(until), is_one_of_many_(recordings > 16) {}

  void chunk(const ClockPair& start) override;
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;

  // Empty if the subject has ended, or its latest sample lacks the figure.
  std::optional<double> latest(SubjectId subject, Metric metric) const;
  // Null unless it is one of the few figures that are drawn. That of Steps is their rate.
  const Trail* trail(SubjectId subject, Metric metric) const;
  const ThreadStates& threads() const { return threads_; }
  // No step was seen after this.
  std::optional<Nanos> last_step() const { return last_step_; }

 private:
  void extend(SubjectId subject, Metric metric, Nanos time, Nanos span, double value);
  void draw(const Sample& sample);
  void count_steps(double steps, Nanos time, Nanos span);

  struct Living {
    Scope scope = Scope::Job;
    Readings readings;
  };

  Nanos until_;
  bool is_one_of_many_;
  ClockPair clock_;
  int chunks_seen_ = 0;
  std::map<SubjectId, Living> living_;
  std::map<std::pair<SubjectId, Metric>, Trail> trails_;
  ThreadStates threads_;
  std::optional<double> steps_;
  std::optional<Nanos> last_step_;
};

}  // namespace rv
