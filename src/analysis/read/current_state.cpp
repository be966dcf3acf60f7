#include "analysis/read/current_state.hpp"

#include <utility>

namespace rv {

void CurrentState::describe(const Subject& subject) {
  Entry& entry = subjects_[subject.id];
  entry.subject = subject;
  has_ended_subjects_ |= subject.ended.has_value();
  // Only a process gets a last sample as it ends. Any other subject's readings would be stale.
  if (subject.ended && subject.scope() != Scope::Process) entry.readings.clear();
}

void CurrentState::sample(const Sample& sample) {
  const auto entry = subjects_.find(sample.subject);
  if (entry == subjects_.end()) return;
  entry->second.readings = sample.readings;
  // The job's sample is the last of each tick. One with neither a span nor CPU time is not a tick:
  // it only sets the step counter's starting value.
  if (sample.subject != kJobSubject || (sample.span == 0 && !sample.readings.get(Metric::CpuTime)))
    return;
  row(sample);
  if (std::exchange(has_ended_subjects_, false)) {
    std::erase_if(subjects_, [](const auto& one) { return one.second.subject.ended.has_value(); });
  }
}

const Readings& CurrentState::readings(SubjectId subject) const {
  static const Readings none;
  const auto entry = subjects_.find(subject);
  return entry == subjects_.end() ? none : entry->second.readings;
}

}  // namespace rv
