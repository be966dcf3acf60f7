#include "model/rollup.hpp"

#include <algorithm>
#include <functional>

namespace rv {
namespace {

template <class Figure>
std::optional<double> in_base_units(const SubjectRollup& rollup, Metric metric, Figure figure) {
  const Statistics* statistics = rollup.find(metric);
  if (statistics == nullptr) return std::nullopt;
  return from_stored(metric, static_cast<double>(std::invoke(figure, *statistics)));
}

bool is_gauge(Metric metric) {
  const MetricInfo* info = find_metric(metric);
  return info != nullptr && info->kind == MetricKind::Gauge;
}

}  // namespace

const Statistics* SubjectRollup::find(Metric metric) const {
  const auto found = series.find(metric);
  return found == series.end() ? nullptr : &found->second;
}

std::optional<double> SubjectRollup::last(Metric metric) const {
  return in_base_units(*this, metric, &Statistics::last);
}

std::optional<double> SubjectRollup::max(Metric metric) const {
  return in_base_units(*this, metric, &Statistics::max);
}

std::optional<double> SubjectRollup::mean(Metric metric) const {
  return in_base_units(*this, metric, &Statistics::mean);
}

std::optional<double> SubjectRollup::growth(Metric metric) const {
  return in_base_units(*this, metric, &Statistics::growth);
}

void Rollup::describe(const Subject& subject) {
  subjects[subject.id].subject = subject;
  if (subject.ended) profile.end_thread(subject.id);
}

void Rollup::sample(const Sample& sample) {
  const auto subject = subjects.find(sample.subject);
  if (subject == subjects.end()) return;
  last_time = std::max(last_time, sample.time);
  // The gauges of a step or a phase are valid only for their own span. A sample with no span only
  // repeats them, so they are skipped.
  const Scope scope = subject->second.subject.scope();
  const bool skips_gauges = sample.span <= 0 && (scope == Scope::Stepper || scope == Scope::Phase);
  // Both are sorted by metric, so one pass finds every series.
  auto& all = subject->second.series;
  auto series = all.begin();
  for (const auto [metric, value] : sample.readings) {
    if (skips_gauges && is_gauge(metric)) continue;
    while (series != all.end() && series->first < metric) ++series;
    if (series == all.end() || series->first != metric)
      series = all.emplace_hint(series, metric, Statistics::starting_with(value, sample.time));
    series->second.add(value, sample.time, sample.span > 0 && is_gauge(metric) ? sample.span : 0);
  }
}

void Rollup::merge(const Rollup& later) {
  last_time = std::max(last_time, later.last_time);
  for (const auto& [id, theirs] : later.subjects) {
    SubjectRollup& ours = subjects[id];
    ours.subject = theirs.subject;
    for (const auto& [metric, statistics] : theirs.series) {
      const auto [series, is_new] = ours.series.try_emplace(metric, statistics);
      if (!is_new) series->second.merge(statistics);
    }
  }
  profile.merge(later.profile);
}

const SubjectRollup* Rollup::find(SubjectId subject) const {
  const auto found = subjects.find(subject);
  return found == subjects.end() ? nullptr : &found->second;
}

}  // namespace rv
