#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/time.hpp"
#include "outputs/fleet/families.hpp"

namespace rv::fleet {

// Values are valid UTF-8.
using Labels = std::vector<std::pair<std::string_view, std::string>>;

struct ByName {
  bool operator()(const Family* left, const Family* right) const {
    return left->name < right->name;
  }
};

template <class Value>
using BySeries = std::map<const Family*, std::map<Labels, Value>, ByName>;

struct Point {
  double value = 0;
  Nanos start_wall = 0;  // When a counter was zero.
};

// Every series of one run on one host, at one moment.
struct Snapshot {
  Nanos wall = 0;
  std::string run;
  std::string host;
  BySeries<Point> series;

  // Null if there is no such series.
  const Point* find(const Family* family, const Labels& labels) const {
    const auto points = series.find(family);
    if (points == series.end()) return nullptr;
    const auto point = points->second.find(labels);
    return point == points->second.end() ? nullptr : &point->second;
  }
};

}  // namespace rv::fleet
