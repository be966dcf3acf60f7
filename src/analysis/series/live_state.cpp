#include "analysis/series/live_state.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "os/clock.hpp"

namespace rv {
namespace {

using enum Metric;

constexpr std::array kDrawn{CpuCores,          MemoryBytes,           ReadRate,
                            WriteRate,         CgroupMemoryHeldBytes, CpuThrottledPercent,
                            HostCpuPercent,    DevShmUsedBytes,       GpuUtilizationPercent,
                            GpuMemoryUsedBytes};
static_assert(std::ranges::is_sorted(kDrawn));

bool is_drawn(Scope scope) {
  return scope == Scope::Job || scope == Scope::Host || scope == Scope::Cgroup ||
         scope == Scope::Gpu;
}

}  // namespace

void LiveState::chunk(const ClockPair& start) {
  clock_ = start;
  ForwardingSink::chunk(start);
}

RecordingSink::ChunkUse LiveState::use_of_chunk(Nanos begin, Nanos end) {
  const Nanos age = until_ == kForever ? wall_now() - clock_.to_wall(end) : until_ - end;
  const ChunkUse wanted = std::min(ForwardingSink::use_of_chunk(begin, end), ChunkUse::Rollup);
  if (is_wide_) return wanted;
  // A short run has too few rollups to draw.
  const int fewest_points = is_one_of_many_ ? 1 : 10;
  return age < kRecent || chunks_seen_++ < fewest_points ? ChunkUse::Records : wanted;
}

void LiveState::rollup(const Rollup& rollup) {
  std::erase_if(living_, [&](const auto& one) {
    const SubjectRollup* now = rollup.find(one.first);
    return now == nullptr || now->subject.ended;
  });
  threads_.clear();
  for (const auto& [id, one] : rollup.subjects) {
    if (!one.subject.ended) {
      Living& living = living_[id];
      living.scope = one.subject.scope();
      living.readings.clear();
      for (const auto& [metric, statistics] : one.series)
        living.readings.set_stored(metric, statistics.last);
    }
    if (!is_drawn(one.subject.scope())) continue;
    for (const Metric metric : kDrawn) {
      const Statistics* statistics = one.find(metric);
      if (statistics == nullptr) continue;
      extend(id, metric, statistics->last_time, statistics->weight,
             Aggregate::of(metric, *statistics));
    }
  }
  const SubjectRollup* job = rollup.find(kJobSubject);
  if (const Statistics* steps = job == nullptr ? nullptr : job->find(Steps)) {
    steps_ = steps->first;
    count_steps(steps->last, steps->last_time, steps->last_time - steps->first_time);
  }
  ForwardingSink::rollup(rollup);
}

void LiveState::describe(const Subject& subject) {
  if (subject.ended) {
    living_.erase(subject.id);
    threads_.end(subject.id);
  } else {
    living_[subject.id].scope = subject.scope();
  }
  ForwardingSink::describe(subject);
}

void LiveState::sample(const Sample& sample) {
  if (const auto living = living_.find(sample.subject); living != living_.end()) {
    living->second.readings = sample.readings;
    if (is_drawn(living->second.scope)) add_to_series(sample);
  }
  ForwardingSink::sample(sample);
}

void LiveState::stacks(const StackRound& round) {
  threads_.take(round);
  ForwardingSink::stacks(round);
}

std::optional<double> LiveState::latest(SubjectId subject, Metric metric) const {
  const auto living = living_.find(subject);
  return living == living_.end() ? std::nullopt : living->second.readings.get(metric);
}

const Series* LiveState::series(SubjectId subject, Metric metric) const {
  const auto found = series_.find({subject, metric});
  return found == series_.end() ? nullptr : &found->second;
}

void LiveState::add_to_series(const Sample& sample) {
  const auto* drawn = kDrawn.begin();
  for (const auto [metric, stored] : sample.readings) {
    while (drawn != kDrawn.end() && *drawn < metric) ++drawn;
    if (drawn != kDrawn.end() && *drawn == metric)
      extend(sample.subject, metric, sample.time, sample.span, {from_stored(metric, stored)});
    if (metric == Steps) count_steps(from_stored(metric, stored), sample.time, sample.span);
  }
}

void LiveState::extend(SubjectId subject, Metric metric, Nanos time, Nanos span,
                       Aggregate readings) {
  constexpr std::size_t kFewColumns = 48;
  constexpr std::size_t kMoreThanATerminalHas = 512;
  if (span <= 0) return;
  readings.weight = span;
  series_[{subject, metric}].append_and_thin({readings, time - span, time},
                                             is_one_of_many_ ? kFewColumns : kMoreThanATerminalHas,
                                             kRecent);
}

void LiveState::count_steps(double steps, Nanos time, Nanos span) {
  const double made = steps - std::exchange(steps_, steps).value_or(steps);
  if (span > 0) extend(kJobSubject, Steps, time, span, {made / to_seconds(span)});
  if (made <= 0) return;
  constexpr std::size_t kMostSeen = 64;
  constexpr Nanos kLeastApart = 150 * kMillisecond;
  const auto latest = steps_seen_.rbegin();
  if (steps_seen_.size() >= 2 && latest[0].time - latest[1].time < kLeastApart)
    steps_seen_.pop_back();
  steps_seen_.push_back({time, steps});
  if (steps_seen_.size() > kMostSeen) steps_seen_.pop_front();
}

std::optional<double> LiveState::step_rate(Nanos since) const {
  if (steps_seen_.size() < 2) return std::nullopt;
  const StepsSeen& last = steps_seen_.back();
  const StepsSeen& first = *std::find_if(steps_seen_.begin(), steps_seen_.end() - 2,
                                         [&](const StepsSeen& one) { return one.time >= since; });
  if (last.time <= first.time) return std::nullopt;
  return (last.steps - first.steps) / to_seconds(last.time - first.time);
}

}  // namespace rv
