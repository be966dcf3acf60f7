#pragma once

#include <optional>
#include <vector>

#include "analysis/time_window.hpp"

namespace rv {

// How far back a live view looks.
inline constexpr Nanos kRecent = 120 * kSecond;

// More than a terminal has.
inline constexpr std::size_t kColumnsToSpare = 512;

// A figure's course in bounded memory: the recent part in detail, and the rest more coarsely.
class Trail {
 public:
  // Where several values share a slot, it shows either their mean or the highest.
  // `finest_slots` is the most that slots() can tell apart.
  explicit Trail(bool keeps_peaks, std::size_t finest_slots = kColumnsToSpare)
      : keeps_peaks_(keeps_peaks), finest_slots_(finest_slots) {}

  // The value held for `span` before `time`. Times must not go back.
  void add(Nanos time, Nanos span, double value);

  // Cuts a stretch into slots of one length. Those with no reading are empty.
  std::vector<std::optional<double>> slots(Window stretch, std::size_t count) const;

  std::size_t size() const { return points_.size(); }

 private:
  struct Point {
    Nanos from = 0;
    Nanos to = 0;
    double value = 0;
    double weight = 0;
  };

  void blend(Point& into, double value, double weight) const;
  void coarsen();

  bool keeps_peaks_;
  std::size_t finest_slots_;
  std::vector<Point> points_;
  std::size_t points_kept_ = 0;
};

}  // namespace rv
