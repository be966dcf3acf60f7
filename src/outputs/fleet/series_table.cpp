#include "outputs/fleet/series_table.hpp"

#include <algorithm>
#include <utility>

namespace rv::fleet {

void SeriesTable::add(const Family& family, const Labels& labels, double value, Source source,
                      Standing standing) {
  series_[&family][labels].reports[source] = {value, standing};
}

double SeriesTable::Series::merged(Merge merge) const {
  std::optional<double> result;
  for (const auto& [source, report] : reports) {
    if (!result) {
      result = report.value;
    } else if (merge == Merge::Sum) {
      *result += report.value;
    } else if (merge != Merge::Same) {
      result = merge == Merge::Largest ? std::max(*result, report.value)
                                       : std::min(*result, report.value);
    }
  }
  return result.value_or(0);
}

double SeriesTable::Series::growth(Merge merge) const {
  double sum = 0;
  double largest = 0;
  for (const auto& [source, report] : reports) {
    const auto earlier = earlier_reports.find(source);
    const bool is_new = earlier == earlier_reports.end();
    const double grown = std::max(report.value - (is_new ? 0 : earlier->second.value), 0.0);
    sum += grown;
    if (is_new) continue;
    // Each recorder counts from its own start and reads at its own times, so one must lead.
    if (merge == Merge::Same && report.standing == Standing::Current) return grown;
    largest = std::max(largest, grown);
  }
  return merge == Merge::Same ? largest : sum;
}

BySeries<Point> SeriesTable::close_round(Nanos previous_wall) {
  BySeries<Point> points;
  for (auto& [family, members] : series_) {
    std::erase_if(members, [](const auto& member) { return member.second.reports.empty(); });
    for (auto& [labels, series] : members) {
      const bool is_readable = std::ranges::any_of(series.reports, [](const auto& report) {
        return report.second.standing != Standing::Unreadable;
      });
      if (!is_readable) {
        series.total.reset();
      } else if (family->kind == MetricKind::Gauge) {
        // Shares of one GPU's time can overlap.
        const double level = series.merged(family->merge);
        series.total = {family->is_ratio ? std::min(level, 1.0) : level};
      } else if (!series.total) {
        const bool resumes = !series.earlier_reports.empty() && family->merge != Merge::Largest;
        const Merge merge = family->merge == Merge::Sum ? Merge::Sum : Merge::Largest;
        series.total = {resumes ? series.growth(family->merge) : series.merged(merge),
                        previous_wall};
      } else if (family->merge == Merge::Largest) {
        series.total->value = std::max(series.total->value, series.merged(family->merge));
      } else {
        series.total->value += series.growth(family->merge);
      }
      if (series.total) points[family][labels] = *series.total;
      series.earlier_reports = std::exchange(series.reports, {});
    }
  }
  return points;
}

}  // namespace rv::fleet
