#include "analysis/history/series_fold.hpp"

#include <cmath>
#include <utility>

namespace rv {

void SeriesFold::begin(const Recording& recording) {
  origin_ = recording.origin;
  for (std::size_t i = 0; i < wanted_.size(); ++i) {
    for (const Source& source : wanted_[i]) {
      if (source.metric == Metric::StepTime) steps_ = &series_[i];
      if (source.metric == Metric::PhaseTime) phases_[source.phase] = &series_[i];
      for (const Sighting& part : source.parts) {
        if (part.recording != recording.index) continue;
        Series* series = &series_[i];
        if (source.parts.size() > 1) {
          sums_.try_emplace(&source, series, Series(grid_), source.parts.size());
          series = &parts_.emplace_back(&source, Series(grid_)).second;
        }
        feeds_[part.subject].push_back({source.metric, series});
      }
    }
  }
}

void SeriesFold::end() {
  for (const auto& [source, part] : parts_) {
    Sum& sum = sums_.at(source);
    sum.parts_so_far.add_up(part);
    if (--sum.parts_left > 0) continue;
    sum.into->merge(sum.parts_so_far, source->most);
    sums_.erase(source);
  }
  parts_.clear();
  feeds_.clear();
}

void SeriesFold::describe(const Subject& subject) {
  const auto feed = [&](Metric metric, Series* series) {
    feeds_.try_emplace(subject.id, std::vector<Feed>{{metric, series}});
  };
  if (subject.scope() == Scope::Stepper && steps_ != nullptr) feed(Metric::StepTime, steps_);
  if (const auto* phase = subject.as<PhaseInfo>(); phase && phases_.contains(phase->name))
    feed(Metric::PhaseTime, phases_[phase->name]);
}

void SeriesFold::rollup(const Rollup& rollup) {
  for (const auto& [id, subject] : rollup.subjects) {
    describe(subject.subject);
    if (const auto feeds = feeds_.find(id); feeds != feeds_.end()) {
      for (const Feed& feed : feeds->second) add_rollup(feed, subject);
    }
  }
}

void SeriesFold::add_rollup(const Feed& feed, const SubjectRollup& subject) const {
  const Statistics* all = subject.find(feed.metric);
  if (all == nullptr) return;
  // Only gauges have a weight, and a phase's have the time in which it was open.
  Nanos weight = all->weight;
  if (feed.metric == Metric::PhaseTime) {
    for (const auto& [metric, other] : subject.series) weight = std::max(weight, other.weight);
  }
  // With none, it is only the last chunk's final reading, repeated.
  if (weight <= 0) return;
  const auto base = [&](double stored) { return from_stored(feed.metric, stored); };
  Nanos from = std::max(std::min(all->first_time, all->last_time - weight), chunk_start_);
  if (feed.metric == Metric::StepTime) {
    const double seconds = base(all->mean()) * (static_cast<double>(weight) / kMicrosecond);
    from = all->last_time - std::min<Nanos>(std::llround(seconds * kSecond),
                                            all->last_time - from + base(all->max) * kSecond);
  }
  add(feed, {from, all->last_time, base(all->min), base(all->mean()), base(all->max),
             to_seconds(weight)});
}

void SeriesFold::sample(const Sample& sample) {
  const auto feeds = feeds_.find(sample.subject);
  if (feeds == feeds_.end()) return;
  for (Feed& feed : feeds->second) {
    if (const auto value = sample.readings.get(feed.metric)) {
      add_sample(feed, sample, *value);
    } else {
      if (std::exchange(feed.has_times, false)) feed.first_counted = sample.time;
      feed.last_counted = sample.time;
    }
  }
}

void SeriesFold::add_sample(Feed& feed, const Sample& sample, double value) const {
  const auto add_until = [&](Nanos end, Nanos length, Nanos weight) {
    if (weight > 0) add(feed, {end - length, end, value, value, value, to_seconds(weight)});
  };
  if (feed.metric == Metric::PhaseTime) {
    add_until(sample.time, std::max(sample.span, interval_), sample.span);
  } else if (feed.metric == Metric::StepTime) {
    if (feed.last_counted == 0) feed.first_counted = feed.last_counted = sample.time;
    feed.has_times = true;
    const Nanos step = std::max<Nanos>(std::llround(value * kSecond), interval_);
    add_until(feed.last_counted, feed.last_counted - feed.first_counted + step, sample.span);
  } else {
    // After the recorder was stopped, one reading says nothing of all the time before it.
    const Nanos longest = std::max(3 * interval_, 5 * kSecond);
    const Nanos length = sample.span > 0 ? std::min(sample.span, longest) : interval_;
    add_until(sample.time, length, length);
  }
}

void SeriesFold::add(const Feed& feed, Series::Stretch stretch) const {
  stretch.from -= origin_;
  stretch.to -= origin_;
  feed.series->add(stretch);
}

}  // namespace rv
