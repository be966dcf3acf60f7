#include "analysis/findings/timeline.hpp"

#include <algorithm>
#include <array>

namespace rv::findings {
namespace {

using enum Metric;

constexpr std::size_t kMostSlices = 256;

// Sorted.
constexpr std::array kFollowed{CpuCores,
                               MemoryBytes,
                               CpuWaitCores,
                               Descriptors,
                               DiskWaitProcesses,
                               CgroupMemoryHeldBytes,
                               CpuThrottledPercent,
                               DevShmUsedBytes,
                               GpuMemoryUsedBytes,
                               GpuJobMemoryBytes,
                               GpuAllocatedBytes,
                               GpuPowerThrottledPercent,
                               GpuThermalThrottledPercent,
                               GpuHardwareThrottledPercent};
static_assert(std::ranges::is_sorted(kFollowed));

bool is_followed(SubjectId subject, Metric metric) {
  return std::ranges::binary_search(kFollowed, metric) &&
         (metric != CpuCores || subject == kJobSubject);
}

void merge(Timeline::Slice& slice, const Timeline::Slice& later) {
  slice.end = later.end;
  auto place = slice.levels.begin();
  for (const auto& one : later.levels) {
    while (place != slice.levels.end() && place->first < one.first) ++place;
    if (place != slice.levels.end() && place->first == one.first) {
      place->second.merge(one.second);
    } else {
      place = slice.levels.insert(place, one);
    }
  }
}

// Without this, short-lived processes would make wide slices grow without bound.
void drop_brief_series(Timeline::Slice& slice) {
  std::erase_if(slice.levels,
                [&](const auto& one) { return one.second.weight < (slice.end - slice.begin) / 4; });
  slice.levels.shrink_to_fit();
}

}  // namespace

void Timeline::Level::merge(const Level& later) {
  min = std::min(min, later.min);
  max = std::max(max, later.max);
  weight += later.weight;
  mean += (later.mean - mean) * later.weight / weight;
}

const Timeline::Level* Timeline::Slice::find(SubjectId subject, Metric metric) const {
  const Key key{subject, metric};
  const auto found = std::ranges::lower_bound(levels, key, {}, &std::pair<Key, Level>::first);
  return found != levels.end() && found->first == key ? &found->second : nullptr;
}

std::optional<double> Timeline::Slice::mean(SubjectId subject, Metric metric) const {
  const Level* level = find(subject, metric);
  return level == nullptr ? std::nullopt : std::optional(level->mean);
}

void Timeline::describe(const Subject& subject) {
  if (!subject.ended) return;
  for (const Metric metric : kFollowed) latest_.erase({subject.id, metric});
}

void Timeline::sample(const Sample& sample) {
  // Both are in the order of their metrics.
  auto held = latest_.lower_bound({sample.subject, kFollowed.front()});
  for (const auto [metric, stored] : sample.readings) {
    if (!is_followed(sample.subject, metric)) continue;
    const Key key{sample.subject, metric};
    while (held != latest_.end() && held->first < key) held = latest_.erase(held);
    held = std::next(latest_.insert_or_assign(held, key, from_stored(metric, stored)));
  }
  while (held != latest_.end() && held->first.first == sample.subject) held = latest_.erase(held);
  if (sample.subject != kJobSubject || sample.span <= 0) return;
  tick_.begin = sample.time - sample.span;
  tick_.end = sample.time;
  tick_.levels.clear();
  for (const auto& [key, value] : latest_)
    tick_.levels.emplace_back(key, Level{value, value, value, sample.span});
  extend(tick_);
}

void Timeline::add(const Rollup& chunk) {
  latest_.clear();
  const SubjectRollup* job = chunk.find(kJobSubject);
  const Statistics* ticks = job == nullptr ? nullptr : job->find(CpuTime);
  if (ticks == nullptr || ticks->last_time <= ticks->first_time) return;
  Slice piece{ticks->first_time, ticks->last_time};
  for (const auto& [id, one] : chunk.subjects) {
    const Nanos lived =
        one.subject.ended.value_or(piece.end) - std::max(one.subject.began, piece.begin);
    for (const auto& [metric, statistics] : one.series) {
      if (!is_followed(id, metric) || lived <= 0) continue;
      const Level level{from_stored(metric, statistics.min), *one.max(metric), *one.mean(metric),
                        lived};
      piece.levels.emplace_back(Key{id, metric}, level);
    }
  }
  extend(piece);
}

void Timeline::extend(const Slice& piece) {
  if (!slices_.empty() && slices_.back().end - slices_.back().begin < width_ * 9 / 10) {
    return merge(slices_.back(), piece);
  }
  if (!slices_.empty()) drop_brief_series(slices_.back());
  slices_.push_back(piece);
  if (slices_.size() <= kMostSlices) return;
  width_ =
      2 * std::max<Nanos>(width_, (slices_.back().end - slices_.front().begin) / kMostSlices / 2);
  for (const Slice& slice : std::exchange(slices_, {})) extend(slice);
}

Timeline::Stretch Timeline::when_at_least(double threshold, const Measure& measure) const {
  Stretch stretch;
  for (const Slice& slice : slices_) {
    const auto value = measure(slice);
    if (!(value >= threshold)) continue;
    if (stretch.time == 0) stretch.begin = slice.begin;
    stretch.end = slice.end;
    stretch.time += slice.end - slice.begin;
    stretch.mean += (*value - stretch.mean) * (slice.end - slice.begin) / stretch.time;
  }
  return stretch;
}

}  // namespace rv::findings
