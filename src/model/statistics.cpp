#include "model/statistics.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace rv {
namespace {

// The bucket size is part of the recording format.
constexpr int kBucketBits = 8;
constexpr int kBucketsPerDoubling = 1 << (kBucketBits - 1);

std::int32_t bucket_of(std::int64_t value) {
  const auto size = static_cast<std::uint64_t>(std::max<std::int64_t>(value, 0));
  const int shift = std::max(static_cast<int>(std::bit_width(size)) - kBucketBits, 0);
  return shift * kBucketsPerDoubling + static_cast<int>(size >> shift);
}

double middle_of(std::int32_t bucket) {
  const int shift = std::max(bucket / kBucketsPerDoubling, 1) - 1;
  const int leading_bits = bucket - shift * kBucketsPerDoubling;
  return std::ldexp(leading_bits + 0.5, shift) - 0.5;
}

void add_weight(std::vector<Statistics::Bucket>& buckets, std::int32_t index, Nanos weight) {
  const auto place = std::ranges::lower_bound(buckets, index, {}, &Statistics::Bucket::index);
  if (place != buckets.end() && place->index == index) {
    place->weight += weight;
  } else {
    buckets.insert(place, {index, weight});
  }
}

}  // namespace

Statistics Statistics::starting_with(std::int64_t value, Nanos time) {
  return {value, value, value, value, time, time};
}

void Statistics::add(std::int64_t value, Nanos time, Nanos span) {
  last = value;
  last_time = time;
  min = std::min(min, value);
  max = std::max(max, value);
  if (span <= 0) return;
  weight += span;
  weighted_sum += static_cast<double>(value) * static_cast<double>(span);
  add_weight(buckets, bucket_of(value), span);
}

void Statistics::merge(const Statistics& later) {
  last = later.last;
  last_time = later.last_time;
  min = std::min(min, later.min);
  max = std::max(max, later.max);
  weight += later.weight;
  weighted_sum += later.weighted_sum;
  for (const Bucket& bucket : later.buckets) add_weight(buckets, bucket.index, bucket.weight);
}

double Statistics::mean() const {
  if (weight <= 0) return (static_cast<double>(first) + static_cast<double>(last)) / 2;
  return std::min<double>(std::max<double>(weighted_sum / weight, min), max);
}

double Statistics::quantile(double fraction) const {
  Nanos below = 0;
  for (const Bucket& bucket : buckets) {
    below += bucket.weight;
    if (below < fraction * weight) continue;
    if (bucket.index == bucket_of(max)) return max;
    if (bucket.index == bucket_of(min)) return min;
    return middle_of(bucket.index);
  }
  return mean();
}

}  // namespace rv
