#include "analysis/findings/facts/trends.hpp"

#include <span>

#include "analysis/findings/thresholds.hpp"

namespace rv::findings {
namespace {

using Point = Series::Point;
using Points = std::span<const Point>;

// A job frees its memory as it exits, which says nothing of a leak.
Points without_exit(Points points) {
  const Nanos earliest = points.back().end - kFreeingTime;
  std::size_t peak = points.size() - 1;
  for (std::size_t i = points.size(); i-- > 0;) {
    if (points[i].min > points[peak].min) peak = i;
    if (points[i].end < earliest) break;
  }
  return points.first(peak + 1);
}

// A job often ends with an evaluation or a save, during which its leak stops.
Points without_final_pause(Points all) {
  const double top = all.back().max - kFinalPauseRise * (all.back().max - all[all.size() / 2].min);
  std::size_t size = all.size();
  while (size > 1 && all[size - 2].max >= top) --size;
  const Nanos pause = all.back().end - all[size - 1].end;
  return pause <= kLongestFinalPause * (all.back().end - all.front().begin) ? all.first(size) : all;
}

// Cuts the points into parts, whose minimums must rise at about the same rate.
std::optional<Growth> growth_over(Points points) {
  constexpr std::size_t kParts = 6;
  if (points.size() < kParts) return std::nullopt;
  std::array<Point, kParts> parts;
  for (std::size_t part = 0; part < kParts; ++part) {
    const std::size_t first = part * points.size() / kParts;
    const auto some = points.subspan(first, (part + 1) * points.size() / kParts - first);
    parts.at(part) = {std::ranges::min(some, {}, &Point::min), some.front().begin, some.back().end};
  }
  const auto rate = [](const Point& one, const Point& later) {
    return (later.min - one.min) / to_seconds(later.begin - one.begin);
  };
  const double overall = rate(parts.front(), parts.back());
  if (overall <= 0) return std::nullopt;
  for (std::size_t part = 1; part < kParts; ++part) {
    const double pace = rate(parts.at(part - 1), parts.at(part)) / overall;
    if (pace < kSlowestGrowth || pace > kFastestGrowth) return std::nullopt;
  }
  const Point& last = parts.back();
  if (points.back().max < last.min + kSlowestGrowth * overall * to_seconds(last.end - last.begin))
    return std::nullopt;
  // Imports and warm-up can run straight into a leak, and would inflate its rate.
  std::size_t start = kParts / 3;
  const double settled = rate(parts.at(start), last);
  while (start > 0 && rate(parts.at(start - 1), parts.at(start)) <= kWarmUpGrowth * settled)
    --start;
  const Point& first = parts.at(start);
  return Growth{first.begin, points.back().end, first.min, points.back().max, rate(first, last)};
}

}  // namespace

std::optional<Growth> steady_growth(const Series& series, Nanos shortest) {
  constexpr std::size_t kStartsTried = 64;
  if (series.points().empty()) return std::nullopt;
  const Points all = without_final_pause(without_exit(series.points()));
  const Nanos length = all.back().end - all.front().begin;
  for (std::size_t first = 0; first < all.size(); first += 1 + all.size() / kStartsTried) {
    const Nanos tried = all.back().end - all[first].begin;
    if (tried < std::max(shortest, static_cast<Nanos>(kShortestLeakShare * length))) break;
    const auto growth = growth_over(all.subspan(first));
    if (!growth) continue;
    // Loading at the start may need more than all that follows, so its peak does not count.
    const auto start_up = static_cast<std::size_t>(kStartUpShare * all.size());
    const auto before = all.first(first).subspan(std::min(first, start_up));
    const bool is_sawtooth = !before.empty() && std::ranges::max(before, {}, &Point::max).max >
                                                    (growth->from + growth->to) / 2;
    return is_sawtooth ? std::nullopt : growth;
  }
  return std::nullopt;
}

Severity leak_severity(double seconds_left, bool has_succeeded) {
  if (seconds_left < to_seconds(kCriticalTimeLeft) && !has_succeeded) return Severity::Critical;
  return seconds_left < to_seconds(kWarningTimeLeft) ? Severity::Warning : Severity::Info;
}

}  // namespace rv::findings
