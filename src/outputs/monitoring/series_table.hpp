#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "analysis/series/combine.hpp"
#include "analysis/summary/ranks.hpp"
#include "outputs/monitoring/snapshot.hpp"

namespace rv::monitoring {

// Merges readings into series, a round at a time. A series lasts while it gets readings, and
// a counter does not fall when one of its sources ends.
class SeriesTable {
 public:
  enum class Status {
    Current,
    Final,       // Its recording has ended.
    Unreadable,  // It is the last value of a counter that cannot be read now.
  };

  void add(const Family& family, const Labels& labels, double value, SubjectRef source,
           Status status = Status::Current) {
    series_[&family][labels].readings[source] = {value, status};
  }

  // `previous_wall` is when the previous round was finished, or else when the recording began.
  BySeries<Point> finish_round(Nanos previous_wall) {
    BySeries<Point> points;
    for (auto& [family, members] : series_) {
      std::erase_if(members, [](const auto& member) { return member.second.readings.empty(); });
      for (auto& [labels, series] : members) {
        const bool is_readable = std::ranges::any_of(series.readings, [](const auto& reading) {
          return reading.second.status != Status::Unreadable;
        });
        if (!is_readable) {
          series.total.reset();
        } else if (family->kind == MetricKind::Gauge) {
          // Shares of one GPU's time can overlap.
          const double level = series.merged(family->combine);
          series.total = {family->is_ratio ? std::min(level, 1.0) : level};
        } else if (!series.total) {
          const bool resumes = !series.earlier_readings.empty() && family->combine != Combine::Max;
          const Combine merge = family->combine == Combine::Sum ? Combine::Sum : Combine::Max;
          series.total = {resumes ? series.growth(family->combine) : series.merged(merge),
                          previous_wall};
        } else if (family->combine == Combine::Max) {
          series.total->value = std::max(series.total->value, series.merged(family->combine));
        } else {
          series.total->value += series.growth(family->combine);
        }
        if (series.total) points[family][labels] = *series.total;
        series.earlier_readings = std::exchange(series.readings, {});
      }
    }
    return points;
  }

 private:
  struct Reading {
    double value;
    Status status;
  };

  struct Series {
    double merged(Combine merge) const {
      Combiner combiner(merge);
      for (const auto& [source, reading] : readings) combiner.add(reading.value);
      return combiner.result().value_or(0);
    }

    double growth(Combine merge) const {
      double sum = 0;
      double largest = 0;
      for (const auto& [source, reading] : readings) {
        const auto earlier = earlier_readings.find(source);
        const bool is_new = earlier == earlier_readings.end();
        const double grown = std::max(reading.value - (is_new ? 0 : earlier->second.value), 0.0);
        sum += grown;
        if (is_new) continue;
        // Each recorder counts from its own start and reads at its own times, so only one is used.
        if (merge == Combine::Same && reading.status == Status::Current) return grown;
        largest = std::max(largest, grown);
      }
      return merge == Combine::Same ? largest : sum;
    }

    std::map<SubjectRef, Reading> readings;
    std::map<SubjectRef, Reading> earlier_readings;
    std::optional<Point> total;
  };

  BySeries<Series> series_;
};

}  // namespace rv::monitoring
