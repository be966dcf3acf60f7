#include "analysis/findings/steady_growth.hpp"

#include <algorithm>
#include <span>

namespace rv::findings {
namespace {

constexpr std::size_t kParts = 6;

struct Point {
  Nanos begin = 0;
  Nanos end = 0;
  double min = 0;
  double max = 0;
};

// A job frees its memory as it ends, which is no part of its course.
void drop_teardown(std::vector<Point>& points) {
  const Nanos earliest = points.back().end - 2 * kSecond;
  std::size_t peak = points.size() - 1;
  for (std::size_t i = points.size(); i-- > 0;) {
    if (points[i].min > points[peak].min) peak = i;
    if (points[i].end < earliest) break;
  }
  points.resize(peak + 1);
}

// The floor of each part must lie about as far above that of the one before.
std::optional<SteadyGrowth> growth_over(std::span<const Point> points) {
  constexpr double kSlowestPart = 0.35;
  constexpr double kFastestPart = 2.2;
  if (points.size() < kParts) return std::nullopt;
  std::array<Point, kParts> floors;
  for (std::size_t part = 0; part < kParts; ++part) {
    const std::size_t first = part * points.size() / kParts;
    const auto some = points.subspan(first, (part + 1) * points.size() / kParts - first);
    floors.at(part) = {some.front().begin, some.back().end,
                       std::ranges::min(some, {}, &Point::min).min};
  }
  const auto rate = [](const Point& one, const Point& later) {
    return (later.min - one.min) / to_seconds(later.begin - one.begin);
  };
  const double overall = rate(floors.front(), floors.back());
  if (overall <= 0) return std::nullopt;
  for (std::size_t part = 1; part < kParts; ++part) {
    const double pace = rate(floors.at(part - 1), floors.at(part)) / overall;
    if (pace < kSlowestPart || pace > kFastestPart) return std::nullopt;
  }
  const Point& last = floors.back();
  if (points.back().max < last.min + kSlowestPart * overall * to_seconds(last.end - last.begin))
    return std::nullopt;
  // Imports and warm-up can run straight into a leak, and would inflate its rate.
  constexpr double kWarmUpPace = 1.25;
  std::size_t start = kParts / 3;
  const double settled = rate(floors.at(start), last);
  while (start > 0 && rate(floors.at(start - 1), floors.at(start)) <= kWarmUpPace * settled)
    --start;
  const Point& first = floors.at(start);
  return SteadyGrowth{first.begin, points.back().end, first.min, points.back().max,
                      rate(first, last)};
}

std::optional<SteadyGrowth> growth_to_the_end(std::span<const Point> all, Nanos shortest) {
  const Nanos length = all.back().end - all.front().begin;
  for (std::size_t first = 0; first < all.size(); first += 1 + all.size() / 64) {
    const Nanos tried = all.back().end - all[first].begin;
    if (tried < std::max(shortest, length / 4)) break;
    const auto growth = growth_over(all.subspan(first));
    if (!growth) continue;
    // Loading at the start may need more than all that follows, so its peak is passed over.
    const auto before = all.first(first).subspan(std::min(first, all.size() / 10));
    const bool is_tooth = !before.empty() && std::ranges::max(before, {}, &Point::max).max >
                                                 (growth->from + growth->to) / 2;
    return is_tooth ? std::nullopt : growth;
  }
  return std::nullopt;
}

// A job often ends with an evaluation or a save, in which its leak rests.
std::span<const Point> without_final_pause(std::span<const Point> all) {
  const double top = all.back().max - 0.01 * (all.back().max - all[all.size() / 2].min);
  std::size_t size = all.size();
  while (size > 1 && all[size - 2].max >= top) --size;
  const bool is_brief =
      5 * (all.back().end - all[size - 1].end) <= all.back().end - all.front().begin;
  return is_brief ? all.first(size) : all;
}

}  // namespace

std::optional<SteadyGrowth> steady_growth(const Case& run, SubjectId subject, Metric metric,
                                          Nanos shortest) {
  std::vector<Point> points;
  for (const Timeline::Slice& slice : run.history.timeline().slices()) {
    if (const auto* level = slice.find(subject, metric))
      points.push_back({slice.begin, slice.end, level->min, level->max});
  }
  if (points.empty()) return std::nullopt;
  drop_teardown(points);
  return growth_to_the_end(without_final_pause(points), shortest);
}

Severity urgency(double seconds_left) {
  if (seconds_left < 10 * 60) return Severity::Critical;
  return seconds_left < 3 * 24 * 3600 ? Severity::Warning : Severity::Info;
}

}  // namespace rv::findings
