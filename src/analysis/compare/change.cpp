#include "analysis/compare/change.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace rv {
namespace {

// Some things differ between runs of one job yet hold steady within each: where threads and pages
// land, caches and clock speeds. No single run can show them, so a fixed share is allowed.
constexpr double kAllowedInSizes = 0.05;
constexpr double kAllowedInSpeed = 0.10;
// On a busy host, even the same work takes more or less CPU time from run to run.
constexpr double kAllowedOnBusyHosts = 0.30;
// A few repeats may agree by luck, and a machine drifts between one set of them and the next.
constexpr double kAllowedWithRepeats = 0.02;

}  // namespace

std::optional<double> Change::difference() const {
  return before && after ? std::optional(*after - *before) : std::nullopt;
}

std::string_view name_of(Change::Verdict verdict) {
  constexpr std::array kNames{"unknown", "within noise", "lower", "higher"};
  return kNames.at(static_cast<std::size_t>(verdict));
}

Explanation explain(Change::Doubt doubt) {
  constexpr std::string_view kRecordAlike = "Record both sides in the same way.";
  constexpr auto kExplanations = std::to_array<Explanation>({
      {"It was not measured in any run.",
       "GPU figures need a GPU, and step times need PyTorch or calls of runvitals.step()."},
      {"It was measured only before.", kRecordAlike},
      {"It was measured only after.", kRecordAlike},
      {"The runs count steps in different ways.", kRecordAlike},
      {"A run is too short to show its noise.", "Run for longer, or compare repeats."},
      {"The noise within a run is larger than the figure.", "Run for longer, or compare repeats."},
      {"Other work on the host slowed the runs too much.", "Run them on a quieter machine."},
      {"The noise between repeats is larger than the figure.",
       "Add repeats, or run them on a quieter machine."},
  });
  return kExplanations.at(static_cast<std::size_t>(doubt));
}

Spread::Spread(std::span<const Estimate> repeats) {
  double squares = 0;
  double noise_squares = 0;
  bool is_short = false;
  for (const Estimate& one : repeats) {
    if (!one.value) continue;
    const double value = *one.value;
    min = count == 0 ? value : std::min(min, value);
    max = count == 0 ? value : std::max(max, value);
    const double deviation = value - mean;
    mean += deviation / static_cast<double>(++count);
    squares += deviation * (value - mean);
    is_short |= !one.noise;
    noise_squares += std::pow(one.noise.value_or(0), 2);
  }
  if (count > 1) variance = squares / static_cast<double>(count - 1);
  if (count > 0 && !is_short) noise_in_run = std::sqrt(noise_squares / static_cast<double>(count));
}

Judge::Judge(double lost_before, double lost_after) {
  const auto [least, most] = std::minmax(lost_before, lost_after);
  slowed_by_others_ = (1 - least) / std::max(1 - most, 0.01);
  allowed_in_speed_ = (1 + kAllowedInSpeed + kAllowedOnBusyHosts * most) * slowed_by_others_ - 1;
}

// Student's t test, at 99%. Pooling lets a single run be judged by the other side's repeats. It
// would hide that the side with fewer runs varies more, so the unpooled error is a lower limit.
double Judge::measured_noise(const Spread& before, const Spread& after, Kind kind,
                             double tolerance) const {
  const auto first = static_cast<double>(before.count);
  const auto second = static_cast<double>(after.count);
  const double pooled =
      ((first - 1) * before.variance + (second - 1) * after.variance) / (first + second - 2);
  const double error = std::sqrt(std::max(pooled / first + pooled / second,
                                          before.variance / first + after.variance / second));
  const double smaller = std::min(before.mean, after.mean);
  // Repeats cannot show a crowd that all of one side met, and none of the other.
  const double crowding = kind == Kind::Size ? 0 : (slowed_by_others_ - 1) * smaller;
  return crowding + std::max({student_t(before.count + after.count - 2) * error,
                              kAllowedWithRepeats * smaller, tolerance});
}

Change Judge::compare(std::span<const Estimate> before, std::span<const Estimate> after, Kind kind,
                      double tolerance) const {
  using enum Change::Verdict;
  using enum Change::Doubt;
  const Spread first(before);
  const Spread second(after);
  Change change;
  const auto unknown = [&](Change::Doubt doubt) {
    change.doubt = doubt;
    return change;
  };
  if (first.count > 0) change.before = first.mean;
  if (second.count > 0) change.after = second.mean;
  if (!change.before) return unknown(change.after ? OnlyAfter : NotMeasured);
  if (!change.after) return unknown(OnlyBefore);

  const auto [smaller, larger] = std::minmax(first.mean, second.mean);
  const bool is_measured = first.count + second.count >= kFewestRunsToMeasureNoise;
  const bool is_short = !is_measured && (!first.noise_in_run || !second.noise_in_run);
  if (is_short && (kind != Kind::Time || (!first.noise_in_run && !second.noise_in_run)))
    return unknown(TooShort);
  double noise = 0;
  Change::Doubt largest_part = RepeatsDiffer;
  if (is_measured) {
    noise = measured_noise(first, second, kind, tolerance);
    if (kind != Kind::Size && (slowed_by_others_ - 1) * smaller > noise / 2)
      largest_part = BusyHost;
  } else {
    // A run too short to show its noise may be off by its whole time.
    const double within_runs = std::hypot(first.noise_in_run.value_or(first.mean),
                                          second.noise_in_run.value_or(second.mean));
    const double allowed = (kind == Kind::Size ? kAllowedInSizes : allowed_in_speed_) * smaller;
    // Two repeats cannot measure the noise, but they can show that it is more than was assumed.
    const double seen = std::max(first.max - first.min, second.max - second.min);
    noise = within_runs + std::max({allowed, seen, tolerance});
    if (seen < std::max(within_runs, allowed))
      largest_part = allowed > within_runs ? BusyHost : Unsteady;
  }

  if (larger - smaller > noise) {
    change.verdict = second.mean > first.mean ? Higher : Lower;
  } else if (is_short) {
    return unknown(TooShort);
  } else if (noise > std::max(larger, 2 * tolerance)) {
    // The noise is so large that even a fall to zero would not have shown.
    return unknown(largest_part);
  } else {
    change.verdict = WithinNoise;
  }
  change.noise = noise;
  change.is_noise_measured = is_measured;
  return change;
}

}  // namespace rv
