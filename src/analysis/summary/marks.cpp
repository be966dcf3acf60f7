#include "analysis/summary/run_figures.hpp"

#include <algorithm>
#include <cmath>

#include "analysis/series/combine.hpp"

namespace rv {

void add_steps(const Rollup& rollup, StepsSummary& steps) {
  for (const auto& [id, subject] : rollup.subjects) {
    if (subject.subject.scope() != Scope::Stepper) continue;
    const std::int64_t count = std::llround(subject.growth(Metric::Steps).value_or(0));
    if (count <= steps.count) continue;
    steps = {count};
    if (const Statistics* times = subject.find(Metric::StepTime)) {
      steps.seconds = stats_of(Metric::StepTime, *times);
    }
  }
}

void add_phases(const Rollup& rollup, std::vector<PhaseSummary>& phases) {
  for (const auto& [id, subject] : rollup.subjects) {
    const auto* info = subject.subject.as<PhaseInfo>();
    if (info == nullptr) continue;
    if (!(subject.growth(Metric::PhaseCount) > 0 || subject.growth(Metric::PhaseTime) > 0))
      continue;
    Figures figures;
    // A phase's counters stand still between its turns, so they give no mean for its rates.
    for (const auto& [metric, statistics] : subject.series) {
      const MetricInfo* known = find_metric(metric);
      if (known != nullptr && known->kind == MetricKind::Gauge) {
        figures.gauges[metric] = stats_of(metric, statistics);
      } else {
        figures.take(subject, metric);
      }
    }
    const auto same = std::ranges::find(phases, info->name, &PhaseSummary::name);
    if (same == phases.end()) {
      phases.push_back({info->name, std::move(figures)});
    } else {
      same->figures = combine({&same->figures, &figures});
    }
  }
}

}  // namespace rv
