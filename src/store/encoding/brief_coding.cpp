#include "store/encoding/brief_coding.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

namespace rv {
namespace {

// How a series differs from what is usual. Each is 0 for one that is constant and has no weight.
enum Difference : std::uint8_t { kLast, kMin, kMax, kWeight, kMean, kEnd, kFirst, kBegin, kCount };
using Differences = std::array<std::int64_t, kCount>;

// A mean is kept more finely than a value, as the values may be small counts.
constexpr double kMeanSteps = 16;

Differences differences_of(const Statistics& series, const BriefEncoder::SeriesEnd& before,
                           Nanos chunk_end) {
  constexpr double kLargestMean = 1e18;
  Differences all{};
  all[kFirst] = wire::minus(series.first, before.last);
  all[kLast] = wire::minus(series.last, series.first);
  all[kMin] = wire::minus(series.min, std::min(series.first, series.last));
  all[kMax] = wire::minus(series.max, std::max(series.first, series.last));
  all[kBegin] = wire::to_micros(series.first_time - before.last_time);
  all[kEnd] = wire::to_micros(chunk_end - series.last_time);
  if (series.weight <= 0) return all;
  // 0 means no weight, so differences from 0 up are stored one higher.
  const std::int64_t excess =
      wire::to_micros(series.weight - (series.last_time - series.first_time));
  all[kWeight] = excess < 0 ? excess : excess + 1;
  const double mean = (series.mean() - static_cast<double>(series.last)) * kMeanSteps;
  all[kMean] = std::llround(std::clamp(mean, -kLargestMean, kLargestMean));
  return all;
}

void apply(const Differences& all, Nanos chunk_end, Statistics& series) {
  const auto moved = [](Nanos time, std::int64_t micros) {
    return wire::from_micros(wire::plus(wire::to_micros(time), micros));
  };
  series.first = wire::plus(series.last, all[kFirst]);
  series.last = wire::plus(series.first, all[kLast]);
  series.min = wire::plus(std::min(series.first, series.last), all[kMin]);
  series.max = wire::plus(std::max(series.first, series.last), all[kMax]);
  series.first_time = moved(series.last_time, all[kBegin]);
  series.last_time = moved(chunk_end, wire::minus(0, all[kEnd]));
  const std::int64_t excess = all[kWeight] < 0 ? all[kWeight] : all[kWeight] - 1;
  series.weight =
      all[kWeight] == 0 ? 0 : wire::as_span(moved(series.last_time - series.first_time, excess));
  series.weighted_sum =
      (static_cast<double>(series.last) + all[kMean] / kMeanSteps) * series.weight;
}

void append_differences(std::string& bytes, const Differences& all) {
  std::int64_t present = 0;
  for (int at = 0; at < kCount; ++at) present |= all.at(at) != 0 ? 1 << at : 0;
  wire::append_integer(bytes, present);
  for (const std::int64_t difference : all) {
    if (difference != 0) wire::append_integer(bytes, difference);
  }
}

Differences take_differences(wire::Integers& integers) {
  Differences all{};
  const std::int64_t present = integers.take();
  for (int at = 0; at < kCount; ++at) {
    if ((present >> at & 1) != 0) all.at(at) = integers.take();
  }
  return all;
}

// Makes a map hold exactly the keys that come next, and calls take(entry, is_new) after each.
template <class Map, class Take>
void take_entries(wire::Integers& integers, Map& entries, std::int64_t largest_key, Take take) {
  auto entry = entries.begin();
  std::int64_t number = 0;
  for (std::int64_t step = integers.take(); step != 0; step = integers.take()) {
    wire::require(step > 0 && step <= largest_key - number);
    const auto key = static_cast<Map::key_type>(number += step);
    while (entry != entries.end() && entry->first < key) entry = entries.erase(entry);
    const bool is_new = entry == entries.end() || entry->first != key;
    if (is_new) entry = entries.try_emplace(entry, key);
    take(*entry++, is_new);
  }
  entries.erase(entry, entries.end());
}

template <class Map, class Append>
void append_entries(std::string& bytes, const Map& entries, Append append) {
  std::int64_t number = 0;
  for (const auto& [key, value] : entries) {
    const auto next = static_cast<std::int64_t>(key);
    if (next == 0) continue;
    wire::append_integer(bytes, next - std::exchange(number, next));
    append(key, value);
  }
  wire::append_integer(bytes, 0);
}

}  // namespace

void BriefEncoder::add(const Rollup& chunk) {
  wire::append_integer(bytes_, wire::to_micros(chunk.last_time));
  wire::append_integer(bytes_, wire::to_micros(chunk.profile.rounds().time));
  wire::append_integer(bytes_, chunk.profile.rounds().samples);
  const std::vector<SeriesEnd> before = std::exchange(ends_, {});
  ends_.reserve(before.size());
  append_entries(bytes_, chunk.subjects, [&](SubjectId id, const SubjectRollup& subject) {
    wire::append_integer(bytes_, subject.subject.ended ? 1 : 0);
    append_entries(bytes_, subject.series, [&](Metric metric, const Statistics& series) {
      const std::pair key{id, metric};
      const auto found = std::ranges::lower_bound(before, key, {}, &SeriesEnd::key);
      const SeriesEnd end = found != before.end() && found->key == key ? *found : SeriesEnd{};
      append_differences(bytes_, differences_of(series, end, chunk.last_time));
      ends_.push_back({key, series.last, series.last_time});
    });
  });
}

const Rollup& BriefDecoder::next() {
  brief_.last_time = wire::from_micros(integers_.take());
  const Nanos sampled = wire::as_span(wire::from_micros(integers_.take()));
  brief_.profile = {{}, {}, {sampled, std::clamp<std::int64_t>(integers_.take(), 0, INT32_MAX)}};
  take_entries(integers_, brief_.subjects, UINT32_MAX, [&](auto& entry, bool is_new) {
    const bool has_ended = integers_.take() != 0;
    if (is_new || has_ended) {
      const SubjectRollup* described = total_.find(entry.first);
      wire::require(described != nullptr);
      entry.second.subject = described->subject;
    }
    if (!has_ended) entry.second.subject.ended.reset();
    take_series(entry.second);
  });
  return brief_;
}

void BriefDecoder::take_series(SubjectRollup& subject) {
  take_entries(integers_, subject.series, UINT16_MAX, [&](auto& entry, bool /*is_new*/) {
    apply(take_differences(integers_), brief_.last_time, entry.second);
  });
}

}  // namespace rv
