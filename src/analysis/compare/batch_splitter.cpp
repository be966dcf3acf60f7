#include "analysis/compare/batch_splitter.hpp"

#include <algorithm>
#include <utility>

namespace rv {

RecordingSink::ChunkUse BatchSplitter::use_of_chunk(Nanos begin, Nanos end) {
  const bool is_split = splits_chunks_ && number_at(begin) != number_at(end);
  return is_split ? ChunkUse::Records : ChunkUse::Rollup;
}

void BatchSplitter::rollup(const Rollup& rollup) {
  threads_.clear();
  move_to((chunk_start_ + rollup.last_time) / 2);
  batch_.merge(rollup);
}

void BatchSplitter::describe(const Subject& subject) {
  if (subject.ended) threads_.end(subject.id);
  batch_.describe(subject);
}

void BatchSplitter::sample(const Sample& sample) {
  move_to(sample.time);
  batch_.sample(sample);
}

void BatchSplitter::stacks(const StackRound& round) {
  move_to(round.time);
  threads_.take(round);
  batch_.stacks(round);
}

std::size_t BatchSplitter::number_at(Nanos time) const {
  return std::min<std::size_t>(std::max<Nanos>(time - begin_ - 1, 0) / length_, count_ - 1);
}

void BatchSplitter::move_to(Nanos time) {
  if (number_at(time) <= number_) return;
  finish();
  number_ = number_at(time);
  const Rollup before = std::exchange(batch_, {});
  for (const auto& [id, one] : before.subjects) {
    if (one.subject.ended) continue;
    batch_.describe(one.subject);
    for (const auto& [metric, statistics] : one.series) {
      const MetricInfo* info = find_metric(metric);
      if (info == nullptr || info->kind != MetricKind::Counter) continue;
      batch_.subjects[id].series[metric] =
          Statistics::starting_with(statistics.last, statistics.last_time);
    }
  }
  std::vector<ThreadState> states;
  for (const auto& [id, state] : threads_.states()) states.push_back(state);
  batch_.stacks({.time = time, .table = &threads_.table(), .changed = states, .lists_all = true});
}

}  // namespace rv
