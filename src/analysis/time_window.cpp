#include "analysis/time_window.hpp"

#include <algorithm>
#include <utility>

namespace rv {

RecordingSink::ChunkUse TimeWindow::use_of_chunk(Nanos begin, Nanos end) {
  if (end <= window_.begin || begin > window_.end) {
    // After a skipped chunk, the reader repeats everything that still holds.
    held_.clear();
    return ChunkUse::Neither;
  }
  if (begin < window_.begin || end > window_.end) return ChunkUse::Records;
  open();
  return ForwardingSink::use_of_chunk(begin, end);
}

void TimeWindow::rollup(const Rollup& rollup) {
  open();
  ForwardingSink::rollup(rollup);
}

void TimeWindow::describe(const Subject& subject) {
  if (is_closed_ || subject.began > window_.end || subject.ended > window_.end) return;
  if (subject.ended > window_.begin) open();
  if (is_open_) {
    ForwardingSink::describe(subject);
  } else if (subject.ended) {
    held_.erase(subject.id);
  } else {
    held_[subject.id].subject = subject;
  }
}

void TimeWindow::sample(const Sample& sample) {
  is_closed_ |= sample.subject == kJobSubject && sample.time > window_.end;
  if (is_closed_ || sample.time > window_.end) return;
  if (sample.time > window_.begin) open();
  if (!is_open_) {
    if (const auto held = held_.find(sample.subject); held != held_.end()) {
      held->second.sample = sample;
    }
  } else if (const Nanos span = span_within(sample.time, sample.span); span == sample.span) {
    ForwardingSink::sample(sample);
  } else {
    ForwardingSink::sample({sample.subject, sample.time, span, sample.readings});
  }
}

void TimeWindow::stacks(const StackRound& round) {
  if (round.time > window_.end) return;
  if (round.time > window_.begin) open();
  if (is_open_) {
    StackRound within = round;
    within.span = span_within(round.time, round.span);
    return ForwardingSink::stacks(within);
  }
  if (round.lists_all) {
    for (auto& [id, held] : held_) held.thread_state.reset();
  }
  for (ThreadState state : round.changed) {
    state.stack = copier_.copy(*round.table, state.stack, held_stacks_);
    if (const auto held = held_.find(state.thread); held != held_.end()) {
      held->second.thread_state = state;
    }
  }
}

void TimeWindow::event(const Event& event) {
  // A notice is given once, but what it says holds for the whole run.
  if (event.kind == EventKind::Notice ||
      (event.time > window_.begin && event.time <= window_.end)) {
    ForwardingSink::event(event);
  }
}

void TimeWindow::open() {
  if (std::exchange(is_open_, true)) return;
  std::vector<ThreadState> states;
  for (const auto& [id, held] : held_) {
    ForwardingSink::describe(held.subject);
    if (held.thread_state) states.push_back(*held.thread_state);
  }
  for (auto& [id, held] : held_) {
    if (!held.sample) continue;
    held.sample->span = 0;
    ForwardingSink::sample(*held.sample);
  }
  if (!states.empty()) {
    ForwardingSink::stacks(
        {.time = window_.begin, .table = &held_stacks_, .changed = states, .lists_all = true});
  }
  held_.clear();
}

Nanos TimeWindow::span_within(Nanos time, Nanos span) const {
  return std::max<Nanos>(std::min(span, time - window_.begin), 0);
}

}  // namespace rv
