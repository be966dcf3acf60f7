#pragma once

#include <map>
#include <optional>

#include "analysis/forwarding_sink.hpp"

namespace rv {

// A stretch of one host's monotonic clock.
struct Window {
  Nanos begin = 0;
  Nanos end = kForever;
};

// Passes on the records within a window. The state at its beginning is sent first, with no weight,
// so that counters have a value to count from and sleeping threads have a stack.
class TimeWindow : public ForwardingSink {
 public:
  TimeWindow(Window window, RecordingSink& next)
      : ForwardingSink(next), window_(window), is_open_(window.begin <= 0) {}

  ChunkUse use_of_chunk(Nanos begin, Nanos end) override;
  void rollup(const Rollup& rollup) override;
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;
  void stacks(const StackRound& round) override;
  void event(const Event& event) override;

 private:
  struct Held {
    Subject subject;
    std::optional<Sample> sample;
    std::optional<ThreadState> thread_state;
  };

  void open();
  Nanos span_within(Nanos time, Nanos span) const;

  Window window_;
  bool is_open_;
  bool is_closed_ = false;
  std::map<SubjectId, Held> held_;
  StackTable held_stacks_;
  StackCopier copier_;
};

}  // namespace rv
