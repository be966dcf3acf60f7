#include "analysis/series/timeline.hpp"

#include <algorithm>
#include <array>

namespace rv {
namespace {

using enum Metric;

constexpr std::size_t kMostSlices = 256;

constexpr std::array kFollowed{CpuCores,
                               MemoryBytes,
                               CpuWaitCores,
                               Threads,
                               Descriptors,
                               DiskWaitProcesses,
                               Mappings,
                               AddressSpaceBytes,
                               CgroupMemoryHeldBytes,
                               CpuThrottledPercent,
                               DevShmUsedBytes,
                               VolumeFreeBytes,
                               VolumeFreeFiles,
                               GpuMemoryUsedBytes,
                               GpuJobMemoryBytes,
                               GpuAllocatedBytes,
                               GpuPowerThrottledPercent,
                               GpuThermalThrottledPercent,
                               GpuHardwareThrottledPercent,
                               GpuAllocatorOoms};
static_assert(std::ranges::is_sorted(kFollowed));

// Every reading of every sample is looked up.
constexpr auto kIsFollowed = [] {
  std::array<bool, static_cast<std::size_t>(kFollowed.back()) + 1> by_number{};
  for (const Metric metric : kFollowed) by_number.at(static_cast<std::size_t>(metric)) = true;
  return by_number;
}();

// Most processes have one thread and few mappings, which would only take up room.
bool is_followed(SubjectId subject, Metric metric, std::int64_t stored) {
  constexpr int kFewMappings = 400;
  if (metric > kFollowed.back() || !kIsFollowed.at(static_cast<std::size_t>(metric))) return false;
  if (subject == kJobSubject) return true;
  return metric != CpuCores && (metric != Threads || stored > 1) &&
         (metric != Mappings || stored > kFewMappings);
}

}  // namespace

void Timeline::Slice::merge(const Slice& later) {
  end = later.end;
  auto place = values.begin();
  for (const auto& one : later.values) {
    while (place != values.end() && place->first < one.first) ++place;
    if (place != values.end() && place->first == one.first) {
      place->second.merge(one.second);
    } else {
      place = values.insert(place, one);
    }
  }
}

// Without this, short-lived processes would make wide slices grow without bound.
void Timeline::Slice::drop_brief_values() {
  const Nanos shortest = (end - begin) / 4;
  std::erase_if(values, [&](const auto& one) { return one.second.weight < shortest; });
  values.shrink_to_fit();
}

void Timeline::describe(const Subject& subject) {
  if (!subject.ended) return;
  for (const Metric metric : kFollowed) latest_.erase({subject.id, metric});
}

void Timeline::sample(const Sample& sample) {
  // The readings replace all that was held of the subject. Both are sorted by metric.
  auto held = latest_.lower_bound({sample.subject, kFollowed.front()});
  for (const auto [metric, stored] : sample.readings) {
    if (!is_followed(sample.subject, metric, stored)) continue;
    const Key key{sample.subject, metric};
    while (held != latest_.end() && held->first < key) held = latest_.erase(held);
    held = std::next(latest_.insert_or_assign(held, key, from_stored(metric, stored)));
  }
  while (held != latest_.end() && held->first.first == sample.subject) held = latest_.erase(held);
  // A process is sampled only when it has changed, so each of the job's samples extends them all.
  if (sample.subject != kJobSubject || sample.span <= 0) return;
  tick_.begin = sample.time - sample.span;
  tick_.end = sample.time;
  tick_.values.clear();
  for (const auto& [key, value] : latest_)
    tick_.values.emplace_back(key, Aggregate{value, static_cast<double>(sample.span)});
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
      if (!is_followed(id, metric, statistics.max) || lived <= 0) continue;
      piece.values.emplace_back(Key{id, metric}, Aggregate::of(metric, statistics));
      piece.values.back().second.weight = lived;
    }
  }
  extend(piece);
}

void Timeline::extend(const Slice& piece) {
  if (!slices_.empty() && slices_.back().end - slices_.back().begin < width_ * 9 / 10) {
    return slices_.back().merge(piece);
  }
  if (!slices_.empty()) slices_.back().drop_brief_values();
  slices_.push_back(piece);
  if (slices_.size() <= kMostSlices) return;
  width_ =
      2 * std::max<Nanos>(width_, (slices_.back().end - slices_.front().begin) / kMostSlices / 2);
  // Each old slice is freed at once, so that the new ones take its memory.
  for (Slice& slice : std::exchange(slices_, {})) extend(std::exchange(slice, {}));
}

Series Timeline::series(SubjectId subject, Metric metric) const {
  const Key key{subject, metric};
  Series series;
  for (const auto& [begin, end, values] : slices_) {
    const auto found = std::ranges::lower_bound(values, key, {}, &std::pair<Key, Aggregate>::first);
    if (found != values.end() && found->first == key) series.append({found->second, begin, end});
  }
  return series;
}

}  // namespace rv
