#pragma once

#include <map>

#include "store/recording_reader.hpp"

namespace rv {

// A base for outputs that write one row a tick. It holds each living subject's latest readings.
class CurrentState : public RecordingSink {
 public:
  struct Entry {
    Subject subject;
    Readings readings;
  };

  void chunk(const ClockPair& start) override { clock_ = start; }
  void describe(const Subject& subject) override;
  void sample(const Sample& sample) override;

 protected:
  // Called once a tick, after all its samples. A subject that has ended appears in one last row.
  virtual void row(const Sample& job) = 0;

  const std::map<SubjectId, Entry>& subjects() const { return subjects_; }
  // Empty for a subject that is unknown or gone.
  const Readings& readings(SubjectId subject) const;
  Nanos to_wall(Nanos time) const { return clock_.to_wall(time); }

 private:
  std::map<SubjectId, Entry> subjects_;
  ClockPair clock_;
  bool has_ended_subjects_ = false;
};

}  // namespace rv
