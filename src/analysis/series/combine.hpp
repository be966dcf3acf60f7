#pragma once

#include <optional>
#include <vector>

#include "analysis/series/figures.hpp"

// Applies the catalogue's rules for making one value of the readings of several tasks.
namespace rv {

// Shares of one GPU's time can overlap, so a sum of percentages is cut off at 100.
double highest_sum(Unit unit);

// There must be at least one value.
double median(std::vector<double> values);

class Combiner {
 public:
  explicit Combiner(Metric metric)
      : Combiner(find_metric(metric)->combine, find_metric(metric)->unit) {}
  explicit Combiner(Combine rule, Unit unit = Unit::Count) : rule_(rule), unit_(unit) {}

  // A reading that is missing does not count, not even towards a mean.
  void add(std::optional<double> reading);
  // Returns nothing if there was no reading.
  std::optional<double> result() const { return result_; }

 private:
  Combine rule_;
  Unit unit_;
  int count_ = 0;
  std::optional<double> result_;
};

// Sets one metric of `into`, which may be among the parts. Each statistic is combined by itself, so
// a sum of peaks is an upper bound: the peaks may have come at different times.
void combine(const std::vector<const Figures*>& parts, Metric metric, Figures& into);
Figures combine(const std::vector<const Figures*>& parts);

}  // namespace rv
