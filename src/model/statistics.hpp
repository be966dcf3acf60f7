#pragma once

#include <cstdint>
#include <vector>

#include "model/time.hpp"

namespace rv {

// Time-weighted statistics of one series of stored values. Those of two periods can be merged.
struct Statistics {
  // Values that agree in their leading eight bits share a bucket, which keeps a quantile within
  // 0.4% of a true value.
  struct Bucket {
    std::int32_t index;
    Nanos weight;

    bool operator==(const Bucket&) const = default;
  };

  std::int64_t first = 0;
  std::int64_t last = 0;
  std::int64_t min = 0;
  std::int64_t max = 0;
  Nanos first_time = 0;
  Nanos last_time = 0;
  Nanos weight = 0;
  double weighted_sum = 0;
  std::vector<Bucket> buckets;  // Sorted by index.

  static Statistics starting_with(std::int64_t value, Nanos time);

  // A value with no span has no weight, but still updates the last value, minimum and maximum.
  void add(std::int64_t value, Nanos time, Nanos span);
  void merge(const Statistics& later);

  double mean() const;
  double quantile(double fraction) const;
  double growth() const { return static_cast<double>(last) - static_cast<double>(first); }

  bool operator==(const Statistics&) const = default;
};

}  // namespace rv
