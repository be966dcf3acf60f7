#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "model/metrics.hpp"

namespace rv {

struct Reading {
  Metric metric;
  std::int64_t stored;

  bool operator==(const Reading&) const = default;
};

// The figures of one subject at one moment, sorted by metric. A figure that could not be read is
// absent, never zero.
class Readings {
 public:
  // Values are in the metric's base unit, such as seconds or bytes. An empty value removes the
  // figure.
  void set(Metric metric, std::optional<double> value);
  std::optional<double> get(Metric metric) const;

  void set_stored(Metric metric, std::int64_t stored) { stored_at(metric) = stored; }
  // Adds the figure, as 0, if it is absent.
  std::int64_t& stored_at(Metric metric);
  std::optional<std::int64_t> get_stored(Metric metric) const;

  void erase(Metric metric);
  void clear() { readings_.clear(); }

  bool empty() const { return readings_.empty(); }
  auto begin() const { return readings_.begin(); }
  auto end() const { return readings_.end(); }

  bool operator==(const Readings&) const = default;

 private:
  std::vector<Reading> readings_;
};

}  // namespace rv
