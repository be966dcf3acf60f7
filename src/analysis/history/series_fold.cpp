#include "analysis/history/series_fold.hpp"

#include <cmath>
#include <utility>

namespace rv {

Nanos measured_span(const Sample& sample, Nanos interval) {
  return std::min(sample.span, std::max(3 * interval, 5 * kSecond));
}

void SeriesFold::begin(const Recording& recording) {
  origin_ = recording.origin;
  for (std::size_t i = 0; i < wanted_.size(); ++i) {
    for (const Source& source : wanted_[i]) {
      if (source.metric == Metric::StepTime) steps_ = &series_[i];
      if (source.metric == Metric::PhaseTime) phases_[source.phase] = &series_[i];
      for (const SubjectRef& part : source.parts) {
        if (part.recording != recording.index) continue;
        Resampler* series = &series_[i];
        if (source.parts.size() > 1) {
          sums_.try_emplace(&source, series, Resampler(grid_), source.parts.size());
          series = &parts_.emplace_back(&source, Resampler(grid_)).second;
        }
        inputs_[part.subject].push_back({source.metric, series});
      }
    }
  }
}

void SeriesFold::end() {
  for (const auto& [source, part] : parts_) {
    Sum& sum = sums_.at(source);
    sum.parts_so_far.sum_with(part);
    if (--sum.parts_left > 0) continue;
    sum.into->merge(sum.parts_so_far, source->most);
    sums_.erase(source);
  }
  parts_.clear();
  inputs_.clear();
}

void SeriesFold::describe(const Subject& subject) {
  const auto connect = [&](Metric metric, Resampler* series) {
    inputs_.try_emplace(subject.id, std::vector<Input>{{metric, series}});
  };
  if (subject.scope() == Scope::Stepper && steps_ != nullptr) connect(Metric::StepTime, steps_);
  if (const auto* phase = subject.as<PhaseInfo>(); phase && phases_.contains(phase->name))
    connect(Metric::PhaseTime, phases_[phase->name]);
}

void SeriesFold::rollup(const Rollup& rollup) {
  for (const auto& [id, subject] : rollup.subjects) {
    describe(subject.subject);
    if (const auto inputs = inputs_.find(id); inputs != inputs_.end()) {
      for (const Input& input : inputs->second) add_rollup(input, subject);
    }
  }
}

void SeriesFold::add_rollup(const Input& input, const SubjectRollup& subject) const {
  const Statistics* all = subject.find(input.metric);
  if (all == nullptr) return;
  // Only gauges have a weight, and a phase's have the time in which it was open.
  Nanos weight = all->weight;
  if (input.metric == Metric::PhaseTime) {
    for (const auto& [metric, other] : subject.series) weight = std::max(weight, other.weight);
  }
  // With no weight, the rollup only repeats the final reading of the chunk before it.
  if (weight <= 0) return;
  const auto base = [&](double stored) { return from_stored(input.metric, stored); };
  Nanos from = std::max(std::min(all->first_time, all->last_time - weight), chunk_start_);
  if (input.metric == Metric::StepTime) {
    const double seconds = base(all->mean()) * (static_cast<double>(weight) / kMicrosecond);
    from = all->last_time - std::min<Nanos>(std::llround(seconds * kSecond),
                                            all->last_time - from + base(all->max) * kSecond);
  }
  add(input, {{base(all->mean()), to_seconds(weight), base(all->min), base(all->max)},
              from,
              all->last_time});
}

void SeriesFold::sample(const Sample& sample) {
  const auto inputs = inputs_.find(sample.subject);
  if (inputs == inputs_.end()) return;
  for (Input& input : inputs->second) {
    if (const auto value = sample.readings.get(input.metric)) {
      add_sample(input, sample, *value);
    } else {
      if (std::exchange(input.has_times, false)) input.first_counted = sample.time;
      input.last_counted = sample.time;
    }
  }
}

void SeriesFold::add_sample(Input& input, const Sample& sample, double value) const {
  const auto add_until = [&](Nanos end, Nanos length, Nanos weight) {
    if (weight > 0) add(input, {{value, to_seconds(weight)}, end - length, end});
  };
  if (input.metric == Metric::PhaseTime) {
    add_until(sample.time, std::max(sample.span, interval_), sample.span);
  } else if (input.metric == Metric::StepTime) {
    if (input.last_counted == 0) input.first_counted = input.last_counted = sample.time;
    input.has_times = true;
    const Nanos step = std::max<Nanos>(std::llround(value * kSecond), interval_);
    add_until(input.last_counted, input.last_counted - input.first_counted + step, sample.span);
  } else {
    const Nanos length = sample.span > 0 ? measured_span(sample, interval_) : interval_;
    add_until(sample.time, length, length);
  }
}

void SeriesFold::add(const Input& input, Series::Point point) const {
  point.begin -= origin_;
  point.end -= origin_;
  const Nanos within = std::min(point.end, grid_.end) - std::max(point.begin, grid_.begin);
  // Ticks come a little late, and the part that runs over would repeat each peak in the next slot.
  input.series->add(point, std::min(within, grid_.width) / 10);
}

}  // namespace rv
