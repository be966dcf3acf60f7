#include "analysis/figures.hpp"

#include <algorithm>

namespace rv {

Stats stats_of(Metric metric, const Statistics& statistics) {
  const auto base = [&](double stored) { return from_stored(metric, stored); };
  return {base(statistics.first),         base(statistics.mean()), base(statistics.last),
          base(statistics.min),           base(statistics.max),    base(statistics.quantile(0.5)),
          base(statistics.quantile(0.95))};
}

const Stats* Figures::gauge(Metric metric) const {
  const auto found = gauges.find(metric);
  return found == gauges.end() ? nullptr : &found->second;
}

std::optional<double> Figures::stat(Metric metric, double Stats::* which) const {
  const Stats* stats = gauge(metric);
  return stats == nullptr ? std::nullopt : std::optional(stats->*which);
}

std::optional<double> Figures::total(Metric metric) const {
  const auto found = totals.find(metric);
  return found == totals.end() ? std::nullopt : std::optional(found->second);
}

void Figures::take(const SubjectRollup& subject, Metric metric) {
  const MetricInfo* info = find_metric(metric);
  const Statistics* statistics = subject.find(metric);
  if (info == nullptr || statistics == nullptr) return;
  if (info->kind == MetricKind::Counter) {
    totals.try_emplace(metric, from_stored(metric, statistics->growth()));
    return;
  }
  Stats stats = stats_of(metric, *statistics);
  // A rate is smoothed and capped, so its counter gives a truer mean.
  const Statistics* counter = info->rate_of ? subject.find(*info->rate_of) : nullptr;
  if (counter != nullptr && counter->last_time > counter->first_time) {
    const double seconds = to_seconds(counter->last_time - counter->first_time);
    stats.mean = from_stored(*info->rate_of, counter->growth()) / seconds;
    stats.min = std::min(stats.min, stats.mean);
    stats.max = std::max(stats.max, stats.mean);
  }
  gauges.try_emplace(metric, stats);
}

void Figures::take(const SubjectRollup& subject) {
  for (const auto& [metric, statistics] : subject.series) take(subject, metric);
}

void Figures::take_brief_rates(const SubjectRollup& subject) {
  for (const MetricInfo& info : catalogue()) {
    const Statistics* counter = info.rate_of ? subject.find(*info.rate_of) : nullptr;
    if (counter == nullptr || counter->last_time <= counter->first_time) continue;
    const double rate = from_stored(*info.rate_of, counter->growth()) /
                        to_seconds(counter->last_time - counter->first_time);
    gauges.try_emplace(info.metric, Stats{rate, rate, rate, rate, rate, rate, rate});
  }
}

Figures combine(const std::vector<const Figures*>& parts) {
  Figures all;
  std::map<Metric, int> counts;
  for (const Figures* part : parts) {
    // Ranks step together.
    for (const auto& [metric, total] : part->totals) {
      double& sum = all.totals[metric];
      sum = metric == Metric::Steps ? std::max(sum, total) : sum + total;
    }
    for (const auto& [metric, stats] : part->gauges) {
      const int count = ++counts[metric];
      const bool is_share = find_metric(metric)->unit == Unit::Percent;
      for (const auto& [name, which] : kStatistics) {
        double& value = all.gauges[metric].*which;
        if (metric == Metric::PeakRssBytes || metric == Metric::StepNumber) {
          value = std::max(value, stats.*which);
        } else {
          value += is_share ? (stats.*which - value) / count : stats.*which;
        }
      }
    }
  }
  return all;
}

}  // namespace rv
