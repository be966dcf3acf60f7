#pragma once

#include <map>
#include <optional>

#include "analysis/read/sinks.hpp"
#include "analysis/read/thread_states.hpp"

namespace rv {

// An interval on one host's monotonic clock.
struct Window {
  Nanos begin = 0;
  Nanos end = kForever;
};

// Passes on the records within a window. The state at its beginning is sent first, with a span of
// 0, so that counters have a value to count from and sleeping threads have a stack.
class TimeWindow : public ForwardingSink {
 public:
  TimeWindow(Window window, RecordingSink& next)
      : ForwardingSink(next), window_(window), is_open_(window.begin <= 0) {}

  bool takes_total(Nanos begin, Nanos end) const override;
  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;

 private:
  // A subject that was alive before the window, and its latest sample.
  struct Pending {
    Subject subject;
    std::optional<Sample> sample;
  };

  // Sends the state at the beginning of the window, unless it has been sent.
  void open();
  Nanos span_within(Nanos time, Nanos span) const;

  Window window_;
  bool is_open_;
  bool is_closed_ = false;
  std::map<SubjectId, Pending> pending_;
  ThreadStates pending_threads_;
};

}  // namespace rv
