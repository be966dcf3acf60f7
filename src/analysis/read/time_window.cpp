#include "analysis/read/time_window.hpp"

#include <algorithm>
#include <utility>

namespace rv {

bool TimeWindow::takes_total(Nanos begin, Nanos end) const {
  return is_open_ && begin >= window_.begin && end <= window_.end &&
         ForwardingSink::takes_total(begin, end);
}

RecordingSink::ChunkUse TimeWindow::use_of_chunk(Nanos begin, Nanos end) {
  if (end <= window_.begin || begin > window_.end) {
    // After a skipped chunk, the reader repeats everything that is still true.
    pending_.clear();
    pending_threads_.clear();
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
    pending_.erase(subject.id);
    pending_threads_.end(subject.id);
  } else {
    pending_[subject.id].subject = subject;
  }
}

void TimeWindow::sample(const Sample& sample) {
  is_closed_ |= sample.subject == kJobSubject && sample.time > window_.end;
  if (is_closed_ || sample.time > window_.end) return;
  if (sample.time > window_.begin) open();
  if (!is_open_) {
    if (const auto pending = pending_.find(sample.subject); pending != pending_.end()) {
      pending->second.sample = sample;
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
  if (!is_open_) return pending_threads_.take(round);
  StackRound within = round;
  within.span = span_within(round.time, round.span);
  ForwardingSink::stacks(within);
}

void TimeWindow::event(const Event& event) {
  // A notice is recorded once, but applies to the whole run.
  if (event.kind == EventKind::Notice ||
      (event.time > window_.begin && event.time <= window_.end)) {
    ForwardingSink::event(event);
  }
}

void TimeWindow::open() {
  if (std::exchange(is_open_, true)) return;
  std::vector<ThreadState> states;
  for (const auto& [id, pending] : pending_) {
    ForwardingSink::describe(pending.subject);
    if (pending_threads_.states().contains(id)) states.push_back(pending_threads_.states().at(id));
  }
  for (auto& [id, pending] : pending_) {
    if (!pending.sample) continue;
    pending.sample->span = 0;
    ForwardingSink::sample(*pending.sample);
  }
  if (!states.empty()) {
    ForwardingSink::stacks({.time = window_.begin,
                            .table = &pending_threads_.table(),
                            .changed = states,
                            .lists_all = true});
  }
  pending_.clear();
}

Nanos TimeWindow::span_within(Nanos time, Nanos span) const {
  return std::max<Nanos>(std::min(span, time - window_.begin), 0);
}

}  // namespace rv
