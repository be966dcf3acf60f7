#include "recorder/marks/thread_phases.hpp"

#include <utility>

namespace rv {

void ThreadPhases::describe(const Subject& subject) {
  const auto* thread = subject.as<ThreadInfo>();
  if (thread == nullptr) return;
  if (subject.ended) {
    threads_.erase(subject.id);
    with_phases_.erase(thread->tid);
  } else {
    threads_[subject.id].tid = thread->tid;
  }
}

void ThreadPhases::tag(const StackRound& round, const OpenPhases& open, RecordSink& sink) {
  const bool is_tagging = !open.empty() || !sets_.empty();
  for (const ThreadState& state : round.changed) {
    if (const auto thread = threads_.find(state.thread); thread != threads_.end()) {
      thread->second.state = state;
      thread->second.has_changed = is_tagging;
    }
  }
  if (!is_tagging) return sink.stacks(round);

  changed_.clear();
  for (auto& [id, thread] : threads_) {
    if (thread.state.thread == kNoSubject) continue;
    const auto names = open.find(thread.tid);
    const SubjectId set = names == open.end() ? kNoSubject : id_of(names->second, round.time, sink);
    if (set != kNoSubject) with_phases_.insert(thread.tid);
    const bool has_moved = std::exchange(thread.state.phases, set) != set;
    if (std::exchange(thread.has_changed, false) || has_moved) changed_.push_back(thread.state);
  }
  StackRound tagged = round;
  tagged.changed = changed_;
  sink.stacks(tagged);
}

SubjectId ThreadPhases::id_of(const std::vector<std::string>& names, Nanos now, RecordSink& sink) {
  constexpr std::size_t kMostSets = 1024;
  if (const auto known = sets_.find(names); known != sets_.end()) return known->second;
  if (sets_.size() >= kMostSets) {
    sink.notice(now,
                "Phases were nested in too many different ways, so a profile of one phase lacks "
                "some of its samples.");
    return kNoSubject;
  }
  const SubjectId id = sets_[names] = ids_.next();
  sink.describe({.id = id, .began = now, .info = PhaseSetInfo{names}});
  return id;
}

}  // namespace rv
